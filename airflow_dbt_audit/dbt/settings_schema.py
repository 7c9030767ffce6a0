"""Make the JSON Schema with which editors complete and check ``meta.audit`` in any YAML file of a dbt project.

``python -m airflow_dbt_audit.dbt.settings_schema`` prints it.
"""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from airflow_dbt_audit.arguments.base import Arguments, choices_of
from airflow_dbt_audit.dbt.settings_keys import COLUMN, NODE, SettingsSection

SCHEMA_PATH = Path(__file__).with_name("settings.schema.json")
#: dbt renders a template into any type.
_JINJA = {"type": "string", "pattern": r"\{\{"}


def schema_text() -> str:
    """Return the schema. It looks for ``meta`` at any depth, and leaves all else to dbt's own schemas."""
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "meta.audit in a dbt project",
        "allOf": [{"$ref": "#/definitions/around_node"}],
        "definitions": {
            "around_node": _around("node"),
            "around_column": _around("column"),
            "node": _section(NODE),
            "column": _section(COLUMN),
        },
    }
    return json.dumps(schema, indent=2) + "\n"


def _around(holder: str) -> dict[str, Any]:
    deeper = {"$ref": f"#/definitions/around_{holder}"}
    meta = {"properties": {"audit": {"$ref": f"#/definitions/{holder}"}}}
    columns = {"$ref": "#/definitions/around_column"}
    return {
        "properties": {"meta": meta, "+meta": meta, "columns": columns},
        "additionalProperties": deeper,
        "items": deeper,
    }


def _section(section: SettingsSection) -> dict[str, Any]:
    keys = {name: _key(model, name) for name, model in section.keys.items()}
    return {
        "description": section.description,
        "type": ["object", "null"],
        "properties": keys | {name: _section(each) for name, each in section.sections.items()},
        "additionalProperties": False,
    }


def _key(model: type[Arguments], name: str) -> dict[str, Any]:
    field = model.model_fields[name]
    words = choices_of(field)
    annotation: Any = field.annotation
    schema: dict[str, Any] = {"enum": list(words)} if words else TypeAdapter(annotation).json_schema()
    kinds = schema.get("anyOf", [schema])
    # One name stands for a list of one.
    text = {"type": "string"} if any(kind.get("type") == "array" for kind in kinds) else _JINJA
    return {"description": " ".join(str(field.description).split()), "anyOf": [*kinds, text]}


if __name__ == "__main__":
    print(schema_text(), end="")
