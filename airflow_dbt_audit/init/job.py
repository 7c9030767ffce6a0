"""Add the audit's files to a dbt project, and propose all changes to its own files as a patch."""

import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

import yaml

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.init import InitArguments
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.dbt import PACKAGE_PATH
from airflow_dbt_audit.dbt.project import DbtProject
from airflow_dbt_audit.dbt.protected_sources import read_style, sources_read
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.init import usage_tests, yaml_edits
from airflow_dbt_audit.init.patch import patch_of, read_text
from airflow_dbt_audit.init.yaml_edits import child, items

log = logging.getLogger(__name__)

_TEMPLATES = Path(__file__).with_name("templates")
_PACKAGE = "airflow_dbt_audit"
#: The copy is committed with the project, so that packages.yml names no path of one machine.
_PACKAGE_COPY = f"packages/{_PACKAGE}"
_OVERRIDES = re.compile(r"\{%-?\s*macro\s+(source|get_test_sql|should_store_failures)\s*\(")

Files = dict[Path, str]


@takes(InitArguments)
def init_project(project: DbtProject, arguments: InitArguments) -> str:
    """Install the macros, declare the profile table and write a DAG. No file is overwritten.

    It returns a patch that protects the reads of sources, and turns dbt_model_usage's tests into meta.audit.
    """
    try:
        properties = _read(project, ("model", "seed", "snapshot"), "*.yml", "*.yaml")
        package_files = _package(project)
        files = {**package_files, **_profile_source(project, properties, arguments), **_dag(project, arguments)}
        proposed = {**_protection(project), **_usage_settings(project, properties)}
        # The list of packages is the one file that may be there already, and yet need a line.
        proposed |= {
            path: text for path, text in package_files.items() if path.parent == project.folder and path.exists()
        }
        patch = patch_of(project.folder, proposed)
        _write_new(project, files)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read or written: {error.strerror}.") from None
    if any(re.search("^unit_tests:", text, re.MULTILINE) for text in properties.values()):
        log.warning("A unit test fails without its source's column. Leave them out in production, as the DAG does.")
    if patch:
        log.info("Save the patch, read it, and run `git apply` on it in %s.", project.folder)
    return patch


def _write_new(project: DbtProject, files: Files) -> None:
    new = {path: text for path, text in files.items() if not path.exists()}
    for path, text in new.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    names = (
        re.sub(rf"(?<=/{_PACKAGE})/.*", "/", Path(os.path.relpath(path, project.folder)).as_posix()) for path in new
    )
    log.info("Wrote %s.", ", ".join(dict.fromkeys(names)) or "nothing, since all files are there")


def _folders(project: DbtProject, kind: str) -> list[Path]:
    return [project.folder / name for name in project.content.get(f"{kind}-paths") or [f"{kind}s"]]


def _read(project: DbtProject, kinds: tuple[str, ...], *patterns: str) -> Files:
    folders = [folder for kind in kinds for folder in _folders(project, kind)]
    return {
        path: read_text(path) for folder in folders for pattern in patterns for path in sorted(folder.rglob(pattern))
    }


def _parsed(path: Path, text: str) -> yaml.Node | None:
    try:
        return yaml.compose(text)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML, so nothing was written. {error}") from None


def _package(project: DbtProject) -> Files:
    """Return the list of packages with ours, and the macros both where that points and where dbt deps puts them."""
    texts = {
        path: read_text(path)
        for name in ("packages.yml", "dependencies.yml")
        if (path := project.folder / name).exists()
    }
    roots = {path: _parsed(path, text) for path, text in texts.items()}
    # dbt refuses packages in both files.
    path = next((each for each, root in roots.items() if child(root, "packages")), project.folder / "packages.yml")
    text, listed = texts.get(path, ""), child(roots.get(path), "packages")
    if any(_PACKAGE in str(yaml_edits.value_of(each)) for each in items(listed)):
        return {}
    ours = [{"local": _PACKAGE_COPY}]
    if listed is None:
        edit = yaml_edits.TextEdit(len(text), len(text), "\n" * bool(text) + f"packages:\n  - local: {_PACKAGE_COPY}\n")
    elif yaml_edits.is_block(listed):
        edit = yaml_edits.appended(text, listed, ours)
    else:
        edit = yaml_edits.rewritten(listed, [*map(yaml_edits.value_of, items(listed)), *ours])
    installed = Path(project.content.get("packages-install-path") or "dbt_packages", _PACKAGE)
    macros = {each.relative_to(PACKAGE_PATH): read_text(each) for each in PACKAGE_PATH.rglob("*.*")}
    copies = {
        project.folder / folder / name: code for folder in (_PACKAGE_COPY, installed) for name, code in macros.items()
    }
    return {path: yaml_edits.applied(text, [edit]), **copies}


def _profile_source(project: DbtProject, properties: Files, arguments: InitArguments) -> Files:
    sources = [source for path, text in properties.items() for source in items(child(_parsed(path, text), "sources"))]
    declared = {(_name(source), _name(table)) for source in sources for table in items(child(source, "tables"))}
    if ("profiles", "sfdc_schema_audit") in declared:
        return {}
    path = _folders(project, "model")[0] / "audit_sources.yml"
    if path.exists():
        raise InputError(f"{path} exists, but does not declare the profile table. Rename it, and run this again.")
    database, _, schema = arguments.audit_schema.strip().rpartition(".")
    place = json.dumps(schema) + (f"\n    database: {json.dumps(database)}" if database else "")
    return {path: _template("audit_sources.yml", schema=place)}


def _name(node: yaml.Node) -> object:
    return getattr(child(node, "name"), "value", None)


def _dag(project: DbtProject, arguments: InitArguments) -> Files:
    folder = (project.folder / Path(arguments.dags_folder).expanduser()).resolve()
    values = {
        "project": os.path.relpath(project.folder.resolve(), folder),
        "manifest": os.path.relpath(project.manifest_path, project.folder),
        "dag_id": f"{project.name}_audit",
        "conn_id": arguments.conn_id,
        "audit_schema": arguments.audit_schema,
    }
    constants = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    return {folder / f"{project.name}_audit.py": _template("dag.py", **constants)}


def _template(name: str, **values: str) -> str:
    return Template(read_text(_TEMPLATES / f"{name}.template")).substitute(values)


def _protection(project: DbtProject) -> Files:
    macros, ours = _read(project, ("macro",), "*.sql"), _TEMPLATES / "audit_protection.sql"
    path = _folders(project, "macro")[0] / ours.name
    if any(f"{_PACKAGE}.protected_source" in text for text in macros.values()):
        return {}
    if taken := [each.name for each, text in macros.items() if each == path or _OVERRIDES.search(text)]:
        log.warning(
            "No source is protected, since %s overrides the same macros. Merge %s into it.", listing(taken), ours
        )
        return {}
    if unprotected := sorted(_unprotected(project)):
        log.warning("Not protected, as a snapshot or as no plain read of a source: %s.", ", ".join(unprotected))
    log.info("With the patch, each model that reads a source also reads the profile table. Let dbt's role select it.")
    return {path: read_text(ours)}


def _unprotected(project: DbtProject) -> Iterator[str]:
    for kind in ("model", "snapshot"):
        for path, code in _read(project, (kind,), "*.sql").items():
            styles = [kind == "model" and read_style(code, "", *source) for source in sources_read(code)]
            if re.search(r"\bsource\s*\(", code) and not (styles and all(styles)) and "safe_source" not in code:
                yield path.stem


def _usage_settings(project: DbtProject, properties: Files) -> Files:
    texts = {path: usage_tests.converted(text) for path, text in properties.items() if _has_usage_test(text)}
    if left := [str(path.relative_to(project.folder)) for path, text in texts.items() if _has_usage_test(text)]:
        log.warning("Move the dbt_model_usage tests that are left in %s to meta.audit by hand.", ", ".join(left))
    return texts


def _has_usage_test(text: str) -> bool:
    return any(name in text for name in usage_tests.TESTS)
