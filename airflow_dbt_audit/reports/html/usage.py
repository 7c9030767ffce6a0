"""What the page of a usage check draws."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from airflow_dbt_audit.reports.html.charts import Share, Timeline, shares
from airflow_dbt_audit.reports.html.rendering import in_utc

#: Those that call for action come first.
_TONES = {"unused": "bad", "unknown": "warn", "too_new": "info", "used": "good"}
_RANK = list(_TONES).index

_Record = Mapping[str, Any]


def view(result: _Record) -> dict[str, Any]:
    """The values for ``usage.html``."""
    timeline = Timeline(*_days(result["window"]))
    models = sorted(result["models"], key=lambda model: (_RANK(model["verdict"]), -model["user_queries"]))
    kept = result["retirement"]["kept"] if result["retirement"] else ()
    in_doubt = any(result[key][verdict] for key in ("counts", "column_counts") for verdict in ("unused", "unknown"))
    return {
        "tone": "warn" if in_doubt else "good",
        "tones": _TONES,
        "verdicts": shares(result["counts"], _TONES),
        "column_verdicts": shares(result["column_counts"], _TONES),
        "models": models,
        "kept_because": {each["unique_id"]: each["reason"] for each in kept},
        "timeline": timeline,
        "gaps": "".join(timeline.span(*_days(span)) for span in _not_logged(result["log"], result["window"])),
        "with_columns": sorted(filter(None, map(_columns, models)), key=lambda each: -each["verdicts"][0].count),
    }


def _days(span: _Record) -> tuple[date, date]:
    return in_utc(span["start"]).date(), in_utc(span["end"]).date()


def _not_logged(log: _Record, window: _Record) -> Iterator[_Record]:
    """The times for which an empty chart does not mean that nobody read."""
    yield from log["gaps"]
    if log["covers_window"]:
        return
    start, end = (log[bound] or window["end"] for bound in ("start", "end"))
    for span in ({"start": window["start"], "end": start}, {"start": end, "end": window["end"]}):
        first, last = _days(span)
        if first < last:
            yield span


def _columns(model: _Record) -> dict[str, Any] | None:
    """A model's columns, the least read first. An abridged result may have only their names, by verdict."""
    folded = model.get("column_verdicts", {})
    verdicts = Counter(column["verdict"] for column in model["columns"])
    verdicts.update({verdict: len(names) for verdict, names in folded.items()})
    if not verdicts:
        return None
    columns = sorted(model["columns"], key=lambda column: (_RANK(column["verdict"]), column["named"], column["star"]))
    most = max((column["named"] + column["star"] for column in columns), default=0)
    return {
        "relation": model["relation"],
        "verdicts": shares(verdicts, _TONES),
        "columns": [(column, _reads(column, most)) for column in columns],
        "folded": sorted(folded.items(), key=lambda pair: _RANK(pair[0])),
    }


def _reads(column: _Record, most: int) -> list[Share]:
    named, star = column["named"], column["star"]
    return [Share("Named", named, "good"), Share("Only through *", star, "none"), Share("", most - named - star, "")]
