"""A comparison's samples are shown as a table for each status."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from airflow_dbt_audit.core.wording import one_line
from airflow_dbt_audit.reports.blocks import Grid, GridColumn, Section
from airflow_dbt_audit.reports.inline import Inline, badge, code, element, names
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.compare_findings import (
    ModifiedSample,
    RepeatedRow,
    RepeatedSample,
    RowSample,
    Sample,
    Value,
)

_CELL_WIDTH = 48
# A log shows so much of what two long values share before their first difference.
_LEAD = 12
# A page shows so much at each end of a long stretch of a changed value.
_CONTEXT = 40


class _Line(NamedTuple):
    """A sample takes a line for each changed column, or for each row of a repeated key. The first line starts it."""

    sample: Any
    starts_sample: bool = True
    column: Inline = None
    a: Inline = None
    b: Inline = None
    row: Any = None


class SampleTables:
    def __init__(self, result: CompareResult, is_page: bool) -> None:
        self._result, self._is_page = result, is_page
        # Twenty samples of a thousand columns each would be more than a browser, or a reader, can take in.
        self._most_columns = 50 if is_page else 10
        self._positions = {entry.column_name: index for index, entry in enumerate(result.schema)}

    def sections(self) -> Iterator[Section]:
        tables: dict[str, Any] = {
            "modified": self._modified,
            "added": self._whole_rows,
            "removed": self._whole_rows,
            "nonunique_pk": self._repeated,
            "identical": self._whole_rows if self._is_page else None,
        }
        for status, table in tables.items():
            samples = (self._result.samples or {}).get(status, ())
            samples += self._result.extra_samples if status == "modified" else ()
            if table and samples:
                title = "Repeated keys" if status == "nonunique_pk" else f"{status.capitalize()} rows"
                note = ", ".join(self._limits(status, samples))
                yield Section(
                    title, table(samples), note=note, fold="closed" if status == "identical" else "open", anchor=status
                )

    def _limits(self, status: str, samples: Sequence[Sample]) -> Iterator[str]:
        repeated = self._result.repeated_keys
        total = repeated.keys if repeated and status == "nonunique_pk" else getattr(self._result.rows, status)
        if (shown := sum(each.count if isinstance(each, RowSample) else 1 for each in samples)) != total:
            yield f"{shown:,} of {total:,}" if status == "modified" else f"the first {shown:,} of {total:,}"
        if isinstance(samples[0], RowSample) and (width := len(self._other_columns(samples[0]))) > self._most_columns:
            yield f"with {self._most_columns} of {width:,} columns"

    def _modified(self, samples: Sequence[ModifiedSample]) -> Grid[_Line]:
        lines: list[_Line] = []
        seen: set[str] = set()
        for sample in samples:
            changed = self._in_table_order(sample.changes)
            # No column is left out where it first appears, since that may be its only example.
            shown = [name for at, name in enumerate(changed) if at < self._most_columns or name not in seen]
            seen.update(shown)
            for index, name in enumerate(shown):
                a, b = _told_apart(sample.changes[name].a, sample.changes[name].b)
                lines.append(_Line(sample, index == 0, code(name), _changed(a, b), _changed(b, a)))
            if rest := self._in_table_order(sample.changes.keys() - shown):
                lines.append(_Line(sample, False, names(rest, most=0)))
        a_title = element("span", "A: ", self._result.a.label, text="A")
        b_title = element("span", "B: ", self._result.b.label, text="B")
        return self._grid(
            lines,
            GridColumn("column", lambda line: line.column),
            GridColumn(a_title, lambda line: line.a, css="value bad"),
            GridColumn(b_title, lambda line: line.b, css="value good"),
        )

    def _whole_rows(self, samples: Sequence[RowSample]) -> Grid[_Line]:
        def values(name: str) -> GridColumn[_Line]:
            return GridColumn(_title(name), lambda line: code(_value(line.sample.values[name])))

        columns = list(map(values, self._other_columns(samples[0])[: self._most_columns]))
        if any(sample.count > 1 for sample in samples):
            columns.append(GridColumn("times", lambda line: line.sample.count))
        return self._grid(list(map(_Line, samples)), *columns)

    def _repeated(self, samples: Sequence[RepeatedSample]) -> Grid[_Line]:
        verdicts = {True: badge("differ", "bad"), False: badge("agree", "good")}
        lines = [_Line(each, at == 0, row=row) for each in samples for at, row in enumerate(each.rows or [None])]

        def once(title: str, cell: Callable[[RepeatedSample], Inline]) -> GridColumn[_Line]:
            return GridColumn(title, lambda line: cell(line.sample) if line.starts_sample else None)

        def values(name: str) -> GridColumn[_Line]:
            return GridColumn(_title(name), lambda line: code(_value(line.row.values[name])))

        return self._grid(
            lines,
            once("rows in A", lambda sample: sample.a_rows),
            once("rows in B", lambda sample: sample.b_rows),
            once("their rows", lambda sample: verdicts[sample.conflicting]),
            GridColumn("row", lambda line: line.row and _occurrences(line.row), optional=True, css="tight"),
            *map(values, self._repeated_columns(samples)[: self._most_columns]),
        )

    def _repeated_columns(self, samples: Sequence[RepeatedSample]) -> list[str]:
        """Return the columns outside the key. Those that tell one key's rows apart come first."""
        rows, key = samples[0].rows, samples[0].key or ()
        columns = self._in_table_order(name for name in rows[0].values if name not in key) if rows else []
        return sorted(columns, key=lambda name: all(len({x.values[name] for x in each.rows}) == 1 for each in samples))

    def _grid(self, lines: Sequence[_Line], *columns: GridColumn[_Line]) -> Grid[_Line]:
        """Return a table that starts with the key. A log, which has no lines between rows, also numbers them."""
        number = GridColumn[_Line]("#", lambda line: line.sample.number if line.starts_sample else None)
        key = _ordered(lines[0].sample.key or (), {name: at for at, name in enumerate(self._result.primary_key or ())})
        return Grid(lines, [*([] if self._is_page else [number]), *map(_key_column, key), *columns])

    def _other_columns(self, sample: RowSample) -> list[str]:
        return self._in_table_order(name for name in sample.values if name not in (sample.key or ()))

    def _in_table_order(self, columns: Iterable[str]) -> list[str]:
        return _ordered(columns, self._positions)


def _ordered(columns: Iterable[str], positions: dict[str, int]) -> list[str]:
    """Sort names by a list of the result, since Airflow's database does not keep the order of an XCom's keys."""
    return sorted(columns, key=lambda name: positions.get(name, len(positions)))


def _key_column(name: str) -> GridColumn[_Line]:
    def cell(line: _Line) -> Inline:
        value = _value(line.sample.key[name])
        # The page repeats the key faintly, so that its filter finds every line of a sample.
        return code(value) if line.starts_sample else element("code", value, css="muted", text="")

    return GridColumn(_title(name), cell)


def _occurrences(row: RepeatedRow) -> str:
    return ", ".join(f"{count:,} in {side}" for side, count in (("A", row.a_rows), ("B", row.b_rows)) if count)


def _title(name: str) -> Inline:
    return element("span", name, text=_cut(name))


def _value(value: Value) -> Inline:
    """Return a value in which NULL and the empty text differ from any words, by italics or by quotes."""
    if value is None or value == "":
        return element("i", "NULL" if value is None else "empty", text=_spelt(value))
    return element("span", value if isinstance(value, str) else _spelt(value), text=_cut(_spelt(value)))


def _told_apart(a: Value, b: Value) -> tuple[Value, Value]:
    """Spell out the difference between texts that would look alike, such as an accent in one character or in two."""
    if not (isinstance(a, str) and isinstance(b, str)):
        return a, b
    if unicodedata.normalize("NFKC", one_line(a)) != unicodedata.normalize("NFKC", one_line(b)):
        return a, b
    a, b = (start + own.encode("unicode_escape").decode() + end for start, own, end in (pieces(a, b), pieces(b, a)))
    return a, b


def _changed(value: Value, other: Value) -> Inline:
    """Return a value whose difference is marked on the page, and stays in sight where a log cuts it."""
    text, other_text = _spelt(value), _spelt(other)
    shared = _shared_length(text, other_text)
    if max(len(text), len(other_text)) > _CELL_WIDTH and shared > _CELL_WIDTH - _LEAD:
        text = f"…{text[shared - _LEAD :]}"
    if not (value and isinstance(value, str)):
        return element("code", element("mark", _value(value)), text=_cut(text))
    before, differing, after = map(_ends, pieces(value, other))
    return element("code", before, differing and element("mark", differing), after, text=_cut(text))


def _ends(text: str) -> Inline:
    """Return a stretch of text without its middle, if it is so long that it would bury the change beside it."""
    if len(text) <= 3 * _CONTEXT:
        return text
    return text[:_CONTEXT], element("i", " … ", len(text) - 2 * _CONTEXT, " characters … "), text[-_CONTEXT:]


def pieces(value: str, other: Value) -> tuple[str, str, str]:
    """Return the text before, of and after the part in which a value differs from its counterpart."""
    if not isinstance(other, str):
        return "", value, ""
    start = _shared_length(value, other)
    end = len(value) - _shared_length(value[start:][::-1], other[start:][::-1])
    return value[:start], value[start:end], value[end:]


def _shared_length(one: str, other: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _spelt(value: Value) -> str:
    if not isinstance(value, str):
        return "NULL" if value is None else str(value).lower()
    # Quotes show blanks at either end, and tell an empty text and the word from NULL.
    return f"'{value}'" if value != value.strip() or value in ("", "NULL") else value


def _cut(text: str) -> str:
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 1]}…"
