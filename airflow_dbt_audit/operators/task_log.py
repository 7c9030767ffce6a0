"""Keep names and values from folding a task's log.

Airflow's log view folds all that follows a marker, wherever in a line it stands:
https://airflow.apache.org/docs/apache-airflow/stable/administration-and-deployment/logging-monitoring/logging-tasks.html#grouping-of-log-lines
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

# Airflow 2 also folds at ##[group].
_MARKER = re.compile(r"::(?=(?:end)?group::)|##(?=\[(?:end)?group\])")


def unfolded(text: str) -> str:
    """Put a backslash in each marker of the text."""
    return _MARKER.sub(lambda marker: "\\".join(marker[0]), text)


def unfold_error(error: BaseException | None) -> None:
    """Undo the markers in the messages of an error and its causes, which Airflow logs."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        error.args = tuple(unfolded(each) if isinstance(each, str) else each for each in error.args)
        error = error.__cause__ or error.__context__


@contextmanager
def unfolded_logging() -> Iterator[None]:
    """Undo the markers in all that the job and the notifiers log meanwhile."""
    make_record = logging.getLogRecordFactory()

    def make_unfolded_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        # A message whose arguments do not fit is left for the handler, which reports it and raises nothing.
        with suppress(TypeError, ValueError, KeyError):
            if _MARKER.search(message := record.getMessage()):
                record.msg, record.args = unfolded(message), ()
        return record

    logging.setLogRecordFactory(make_unfolded_record)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)
