"""What every job's result has in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from datetime import date
from enum import Enum
from typing import Any, ClassVar, NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.reports.document import as_markdown, as_text
from airflow_dbt_audit.reports.html import as_html
from airflow_dbt_audit.reports.layouts import blocks

MAX_XCOM_BYTES = 1_000_000


class Cut(NamedTuple):
    """One step in making a result smaller. It may remove samples and display detail, never a verdict."""

    #: What is left out, in words that follow "left out:".
    what: str
    #: Changes the result's dictionary in place.
    apply: Callable[[dict[str, Any]], None]


@dataclass(frozen=True, kw_only=True)
class Result(ABC):
    """A job's answer. Its fields, and ``kind``, ``version`` and ``summary``, are the keys of :meth:`to_dict`."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1
    #: Applied in order, as far as needed, to a result that is too large for an XCom.
    cuts: ClassVar[Sequence[Cut]] = ()

    passed: bool
    warnings: tuple[str, ...] = ()

    @property
    @abstractmethod
    def summary(self) -> str:
        """A few lines for an alert, with the verdict on the first."""

    @property
    def has_findings(self) -> bool:
        """Whether there is something to tell, even if the check passed."""
        return not self.passed

    @property
    def datasets(self) -> tuple[Sequence[Relation], Sequence[Relation]]:
        """The relations that were looked at, and those that were written, for lineage."""
        return (), ()

    def to_dict(self) -> dict[str, Any]:
        """The whole result as plain JSON values."""
        return {"kind": self.kind, "version": self.version, "summary": self.summary, **as_plain(self)}

    def to_text(self) -> str:
        """The result for a log or a terminal."""
        return as_text(blocks(self.to_dict()))

    def to_markdown(self) -> str:
        """The result as Markdown."""
        return as_markdown(blocks(self.to_dict()))

    def to_html(self) -> str:
        """The result as one self-contained page."""
        return as_html(self.to_dict())


def abridged(result: Result, max_bytes: int = MAX_XCOM_BYTES) -> dict[str, Any]:
    """``to_dict()`` within a size. If anything had to go, ``truncated`` and a warning say what."""
    plain = result.to_dict()
    remaining = iter(result.cuts)
    while len(json.dumps(plain)) > max_bytes:
        if (cut := next(remaining, None)) is None:
            raise InputError(
                f"Even without samples and detail, the result is larger than an XCom's {max_bytes:,} bytes. "
                "Spread the work over several tasks with .expand(), or set do_xcom_push=False and a report_path."
            )
        cut.apply(plain)
        plain.setdefault("truncated", []).append(cut.what)
        plain["warnings"].append(f"Too large for an XCom, so left out: {cut.what}. A .json report_path keeps all.")
    return plain


def as_plain(value: Any) -> Any:
    """A result, or any part of one, as JSON values."""
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if is_dataclass(value):
        return {field.name: as_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"A result cannot hold a {type(value).__name__}.")
