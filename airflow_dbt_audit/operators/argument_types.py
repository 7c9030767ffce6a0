"""These types say what a DAG may give an operator: a value, or something that Airflow turns into one."""

from collections.abc import Callable, Mapping, Sequence, Set
from datetime import date, timedelta
from os import PathLike
from typing import Any, Protocol, TypeAlias

from airflow_dbt_audit.versions import BaseNotifier, ObjectStoragePath


class Resolvable(Protocol):
    """Airflow resolves these before the task runs: another task's output, a DAG's param, or ``literal(...)``."""

    def iter_references(self) -> Any: ...


#: Any text may be a Jinja template, so every argument takes text. Airflow calls a function with the task's context.
Text: TypeAlias = str | Resolvable | Callable[..., Any]
Names: TypeAlias = Sequence[Text] | Set[str] | Text
Flag: TypeAlias = bool | Text
Count: TypeAlias = int | Text
Number: TypeAlias = float | Text
Duration: TypeAlias = timedelta | float | Text
CountOrAge: TypeAlias = int | timedelta | Text
Time: TypeAlias = date | Text
Label: TypeAlias = float | date | Text
File: TypeAlias = PathLike[str] | ObjectStoragePath | Text
Files: TypeAlias = Sequence[File] | File
TextByName: TypeAlias = Mapping[str, Text] | Text
Options: TypeAlias = Mapping[str, Any] | Text
Notifier: TypeAlias = BaseNotifier | Callable[[Any], object]
Notifiers: TypeAlias = Notifier | Sequence[Notifier]
