"""Every result can be written as a dictionary, read back from one, and cut to fit an XCom."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from datetime import date
from enum import Enum
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from airflow_dbt_audit.core.digests import digest
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import InputError

MAX_XCOM_BYTES = 1_000_000
#: These arguments choose what a result of each kind is about. Its own lists do not tell what they left out.
_SELECTING = {
    "drift": ("tables", "exclude_tables"),
    "schema_compare": ("tables", "exclude_tables"),
    "usage": ("models", "columns"),
}

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Absent(Enum):
    """A field with this value has no key in the dictionary. It is not None, which would state a finding."""

    ABSENT = "absent key"

    def __bool__(self) -> Literal[False]:
        return False


ABSENT = Absent.ABSENT


class Cut(NamedTuple):
    """A cut is one step in making a result smaller. It may remove samples and detail, but never a verdict."""

    what: str
    """These words follow "left out:" in the result's warning."""
    apply: Callable[[Any], Any]
    """This function returns the smaller result."""


def keep_first(most: int, name: str) -> Cut:
    """Return the cut that shortens the field with that name."""
    what = f"{name} past the first {most:,}" if most else name
    return Cut(what, lambda result: replace(result, **{name: getattr(result, name)[:most]}))


@dataclass(frozen=True, kw_only=True)
class Result:
    """A result is a job's answer. Its fields, with ``kind``, ``version`` and ``summary``, are its dictionary's keys."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1
    cuts: ClassVar[Sequence[Cut]] = ()
    """They are applied in order, as far as needed, to a result that is too large for an XCom."""

    passed: bool
    """It is true if the check passed."""
    warnings: tuple[str, ...] = ()
    """Each is a sentence on something that deserves a look."""
    truncated: tuple[str, ...] | Absent = ABSENT
    """It says what was left out to fit an XCom. Only a result that was cut has this key."""
    selection: Mapping[str, str] | Absent = ABSENT
    """It has a digest, or the word ``all``, for each argument that chose tables or columns. Only a drift check, usage
    check or comparison of schemas with such arguments has this key. By it, the overview knows a narrower run."""
    _summary: str | None = field(default=None, repr=False, compare=False)
    """A result that was cut or stored keeps its first summary, since what that was made from may be gone."""

    @property
    def summary(self) -> str:
        """Return a few lines for an alert, with the verdict on the first. They hold no values of rows."""
        return self._summary or _reports().summary_of(self)

    @property
    def has_findings(self) -> bool:
        """Tell whether there is something to report, even if the check passed."""
        return not self.passed

    @property
    def datasets(self) -> tuple[Sequence[Relation], Sequence[Relation]]:
        """Return the relations that were read and those that were written, for lineage."""
        return (), ()

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Open what ``to_dict()`` gave in this release or an earlier one, also if it was cut for an XCom."""
        if not isinstance(stored, Mapping) or stored.get("kind") != cls.kind:
            raise InputError(f"{cls.__name__} opens only the dictionary of a result whose kind is {cls.kind!r}.")
        if stored.get("version") not in range(1, cls.version + 1):
            raise InputError(
                f"This {cls.kind} result has the version {stored.get('version')!r}, and this release opens versions "
                f"up to {cls.version}. Upgrade airflow-provider-dbt-audit."
            )
        try:
            return _adapter(cls).validate_python({**stored, "_summary": stored.get("summary")})
        except ValidationError as error:
            # Pydantic's own message quotes the input, which may hold sample values.
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(
                f"This is no whole {cls.kind} result ({key}: {first['msg']}). Pass what to_dict() gave, unchanged."
            ) from None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values."""
        return {"kind": self.kind, "version": self.version, "summary": self.summary, **as_plain(self)}

    def to_text(self) -> str:
        """Return the report for a log or a terminal."""
        return _reports().render(self, "text")

    def to_markdown(self) -> str:
        """Return the report as Markdown. That of a change audit fits a pull-request comment."""
        return _reports().render(self, "markdown")

    def to_html(self) -> str:
        """Return the report as one self-contained page."""
        return _reports().render(self, "html")

    def with_selection(self, given: Mapping[str, Any]) -> Self:
        """Return the result with a note of those among its job's arguments that chose what was checked."""
        return replace(self, selection=chosen) if (chosen := selection_of(self.kind, given)) else self

    def after(self, cut: Cut) -> Self:
        """Return the result after a cut, which ``truncated`` and a warning then name."""
        return replace(
            cut.apply(self),
            _summary=self.summary,
            truncated=(*(self.truncated or ()), cut.what),
            warnings=(
                *self.warnings,
                f"Too large for an XCom, so left out: {cut.what}. A .json report_path keeps all.",
            ),
        )

    def abridged(self, max_bytes: int = MAX_XCOM_BYTES) -> Self:
        """Return the result after as few cuts as bring its JSON within a size."""
        result, remaining = self, iter(self.cuts)
        while len(json.dumps(result.to_dict())) > max_bytes:
            if (cut := next(remaining, None)) is None:
                raise InputError(
                    f"Even without samples and detail, the result is larger than an XCom's {max_bytes:,} bytes. "
                    "Spread the work over several tasks with .expand(), or set do_xcom_push=False and a report_path."
                )
            result = result.after(cut)
        return result


def selection_of(kind: str, given: Mapping[str, Any]) -> dict[str, str]:
    """Return the ``selection`` of a result of that kind. The order of names does not count."""
    chosen = {name: value for name in _SELECTING.get(kind, ()) if (value := given.get(name))}
    return {
        name: value if value == "all" else digest(value if isinstance(value, Mapping) else sorted(value))
        for name, value in chosen.items()
    }


def _reports() -> Any:
    """Reports are a layer above results, so they are imported only when one is asked for."""
    return import_module("airflow_dbt_audit.reports.formats")


@cache
def keys_of(result_type: Any) -> tuple[Field[Any], ...]:
    """Return the fields of a result's type, or of a part's, that are keys of its dictionary."""
    return tuple(each for each in fields(result_type) if not each.name.startswith("_"))


def without_row_values(value: Any) -> Any:
    """Return a result, or any part of one, without what quotes values of rows.

    Wherever it is nested, a part that has the method ``without_values`` is replaced by what that returns. If it returns
    None, the part leaves its list.
    """
    if isinstance(value, Mapping):
        return {key: without_row_values(item) for key, item in value.items()}
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        parts = zip(value, map(without_row_values, value), strict=True)
        return tuple(after for before, after in parts if after is not None or before is None)
    if not is_dataclass(value) or isinstance(value, type):
        return value
    rest: Any = replace(value, **{x.name: without_row_values(getattr(value, x.name)) for x in keys_of(type(value))})
    return rest.without_values() if hasattr(rest, "without_values") else rest


def as_plain(value: Any) -> Any:
    """Return a result, or any part of one, as JSON values. Pydantic would spell times otherwise than stored results."""
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if is_dataclass(value):
        names = (each.name for each in keys_of(value.__class__))
        return {name: as_plain(item) for name in names if (item := getattr(value, name)) is not ABSENT}
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"A result cannot hold a {type(value).__name__}.")
