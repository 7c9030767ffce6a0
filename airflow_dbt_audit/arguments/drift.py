"""The drift jobs' arguments, read once for both the DAG's parsing and the run."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from airflow_dbt_audit.arguments.safe_select import check_safe_select_arguments, read_renames
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.references import check_reference
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.drift.detect.changes import CHANGES, SEVERITIES
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.table_profile import MISSING_SUFFIX


@dataclass(frozen=True)
class Options:
    """Checked arguments. Each job uses its own share of them."""

    profile_table: str = ""
    tables: tuple[str, ...] = ()
    schemas: tuple[str, ...] = ()
    exclude_tables: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    profile_name: str = "current"
    base_profile: str = "base"
    current_profile: str = "current"
    auto_baseline: bool = True
    null_rates: bool = False
    live: bool = False
    fail_on: str = "breaking"
    severities: Mapping[str, str] = field(default_factory=dict)
    max_profile_age: timedelta | None = None
    fingerprint: str | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    manifest: Any = None
    alert_key: str = ""
    notify_on: str = "warning"
    remind_after: timedelta | None = None

    def load_manifest(self) -> Manifest | None:
        return None if self.manifest is None else load_manifest(self.manifest)


def read_options(**given: Any) -> Options:
    """Check and convert a job's arguments."""
    return _read(given, ())


def check_arguments(known: Mapping[str, Any], pending: Collection[str] = ()) -> None:
    """Refuse what is sure to be wrong in a call to any of the drift functions, without any I/O."""
    _read(known, pending)
    check_safe_select_arguments(known, pending)


def check_profile_arguments(known: Mapping[str, Any], pending: Collection[str] = ()) -> None:
    """The same for ``take_profile``, which alone must be told its tables."""
    check_arguments(known, pending)
    if not any(known.get(name) is not None or name in pending for name in ("tables", "schemas", "manifest")):
        raise InputError("Say what to profile: give tables, schemas, or a manifest for all of a dbt project's sources.")


def _read(known: Mapping[str, Any], pending: Collection[str]) -> Options:
    options = Options(**{name: _READERS[name](name, value) for name, value in known.items() if name in _READERS})
    if options.tables and options.schemas:
        raise InputError("Give tables or schemas, not both. A pattern such as raw.* in tables covers a whole schema.")
    has_manifest = options.manifest is not None or "manifest" in pending
    for text in (*options.tables, *options.exclude_tables):
        check_reference(text, has_manifest=has_manifest)
    if known.get("usage") is not None and not has_manifest:
        raise InputError("usage needs manifest, which tells the models that a change reaches.")
    both_count = "current_profile" in known and not options.live and not {"base_profile", "live"} & set(pending)
    if both_count and options.base_profile == options.current_profile:
        raise InputError(f"base_profile and current_profile are both {options.base_profile!r}. Name two profiles.")
    return options


def _threshold(argument: str, value: Any) -> str:
    return arguments.choice(argument, value, (*SEVERITIES, "never"))


def _word(argument: str, value: Any) -> str:
    return arguments.text(argument, value).strip()


def _profile(argument: str, value: Any) -> str:
    if (name := _word(argument, value)).endswith(MISSING_SUFFIX):
        raise InputError(f"{argument} must not end in {MISSING_SUFFIX!r}, which marks missing tables.")
    return name


def _selection(argument: str, value: Any) -> tuple[str, ...]:
    # Taken as "all", a list that a template left empty would accept or check what nobody asked for.
    if not (names := arguments.names(argument, value)) and value is not None:
        raise InputError(f"{argument} is empty. Name at least one, or leave the argument out.")
    return names


def _severities(argument: str, value: Any) -> dict[str, str]:
    return {
        arguments.choice(f"Each key of {argument}", change, CHANGES): arguments.choice(
            f"{argument}[{change!r}]", severity, SEVERITIES
        )
        for change, severity in arguments.mapping(argument, value).items()
    }


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "profile_table": _word,
    "tables": _selection,
    "schemas": _selection,
    "exclude_tables": arguments.names,
    "columns": _selection,
    "profile_name": _profile,
    "base_profile": _profile,
    "current_profile": _profile,
    "auto_baseline": arguments.flag,
    "null_rates": arguments.flag,
    "live": arguments.flag,
    "fail_on": _threshold,
    "severities": _severities,
    "max_profile_age": arguments.optional(arguments.duration),
    "fingerprint": arguments.optional(_word),
    "renames": read_renames,
    "manifest": lambda _, path: path,
    "alert_key": _word,
    "notify_on": _threshold,
    "remind_after": arguments.optional(arguments.duration),
}
