"""All models of arguments share this base.

A model is the one place that names, types, defaults, documents and validates a job's arguments. The job's function,
its command's flags and the manual's reference are made from it, and a test holds the job's operator to it.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Concatenate, ParamSpec, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.names import nearest
from airflow_dbt_audit.errors import InputError

#: This stands for an argument that Airflow fills in after the DAG is parsed, such as a template.
PENDING: Any = object()

_Fields = ParamSpec("_Fields")
_Model = TypeVar("_Model", bound="Arguments")
_Hook = TypeVar("_Hook")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Reader(BeforeValidator):
    choices: tuple[str, ...] = ()


def read_by(reader: Callable[..., Any], **bounds: Any) -> BeforeValidator:
    """Validate a field with a reader from ``core.arguments``, whose messages name the argument and the cure."""
    read = partial(reader, **bounds)
    return _Reader(lambda value, info: read(info.field_name, value), choices=tuple(bounds.get("allowed", ())))


def choices_of(field: FieldInfo) -> tuple[str, ...]:
    """Return the words that a field allows, or none if it is not such a choice."""
    return next((each.choices for each in field.metadata if isinstance(each, _Reader)), ())


Text = Annotated[str | None, read_by(arguments.text)]
Label = Annotated[str | None, read_by(arguments.label)]
Names = Annotated[Sequence[str], read_by(arguments.names)]
Flag = Annotated[bool, read_by(arguments.flag)]


class Arguments(BaseModel):
    """A subclass holds a job's arguments. The docstring under each field is its help and its entry in the manual.

    ``model_fields_set`` holds the arguments that the caller gave. A rule about several arguments is a
    ``model_validator(mode="after")`` that raises ``InputError``; while a DAG is parsed it may meet ``PENDING``.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def read(cls, given: Mapping[str, Any] | Self) -> Self:
        """Validate the arguments, or raise an ``InputError`` about the first that is wrong."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            message = cls._message(error.errors()[0])
        # Raised outside the handler, because pydantic's error quotes the input, which may hold a masked value.
        raise InputError(message)

    @classmethod
    def check(cls, known: Mapping[str, Any], pending: Collection[str] = ()) -> None:
        """Refuse what is already sure to be wrong. ``pending`` names the arguments whose values are still to come."""
        cls.read({**known, **dict.fromkeys(pending, PENDING)})

    def changed(self, **checked: Any) -> Self:
        """Return a copy with other values, each valid by itself. They must keep the rules about several arguments."""
        return self.read(self.model_copy(update=checked))

    @property
    def given(self) -> dict[str, Any]:
        """Return the arguments that the caller gave, without the defaults."""
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}

    @model_validator(mode="before")
    @classmethod
    def _without_omitted(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """None means "left out" for an argument whose default is empty. For any other, it is a mistake."""
        optional = {name for name, field in cls.model_fields.items() if field.default in (None, (), {})}
        return {name: value for name, value in given.items() if value is not None or name not in optional}

    @field_validator("*", mode="wrap")
    @classmethod
    def _unless_pending(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        return value if value is PENDING else validate(value)

    @classmethod
    def _message(cls, error: ErrorDetails) -> str:
        name = ".".join(map(str, error["loc"]))
        if error["type"] == "value_error":
            return str(error["ctx"]["error"])
        if error["type"] == "extra_forbidden":
            return f"There is no argument {name!r}.{nearest(name, cls.model_fields)}"
        return f"{name} is required." if error["type"] == "missing" else f"{name} is wrong. {error['msg']}."


def takes(
    model: Callable[_Fields, _Model],
) -> Callable[[Callable[[_Hook, _Model], _Result]], Callable[Concatenate[_Hook, _Fields], _Result]]:
    """Turn ``job(hook, arguments)`` into ``job(hook, **fields)``. Editors and mypy see each field with its type."""
    arguments_class: Any = model

    def decorate(job: Callable[[_Hook, _Model], _Result]) -> Any:
        def on_arguments(hook: _Hook, arguments: _Model) -> Any:
            # Results are a layer above arguments, and some jobs return a plan or text instead.
            result: Any = job(hook, arguments)
            return result.with_selection(arguments.given) if hasattr(result, "with_selection") else result

        def run(hook: _Hook, **given: Any) -> Any:
            return on_arguments(hook, arguments_class.read(given))

        fields = (f":param {name}: {field.description}" for name, field in arguments_class.model_fields.items())
        run.__doc__ = "\n".join([inspect.getdoc(job) or "", "", *fields])
        run.__name__, run.__qualname__, run.__module__ = job.__name__, job.__qualname__, job.__module__
        vars(run)["arguments_model"] = model
        vars(run)["on_arguments"] = on_arguments
        return run

    return decorate
