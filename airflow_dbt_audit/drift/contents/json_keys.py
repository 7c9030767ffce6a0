"""Count the keys in a sample of JSON documents, and tell which of them are part of the column's schema."""

import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from airflow_dbt_audit.drift.contents.fill_rates import update_fill_rate
from airflow_dbt_audit.profiles.contents import JsonKey, JsonSample, TableContents

MAX_KEYS = 500
_MAX_DEPTH = 8
_MAX_COUNTS = 2000
#: A key can go missing only if this share of its objects had it.
_USUAL_SHARE = 0.9
#: A new key or type counts once this share of all objects has it, or of the new ones.
_COMMON_SHARE = 0.1
#: The first look takes rarer keys, so that one whose share wavers around the limit is no news later.
_FIRST_SHARE = 0.01
#: Numbers, dates, UUIDs, hashes and addresses are data. So is a word with a long number, such as cus_48213.
_ID = re.compile(r"^[\W_]*\d|.@|\d{4}|^[0-9a-fA-F-]{12,}$|^.{101}|(?:\d+[A-Za-z]+){3}", re.DOTALL)
#: So many keys that differ only in a number are ids too, unlike line1 and line2.
_MOST_NUMBERED = 5
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", float: "number"}
#: Among a key's counts by type, this one is of the objects that can hold keys, also inside an array.
_HOLDERS = "holders"

KeyPath = tuple[str, ...]


@dataclass
class KeyCounts:
    """It counts how often each key of a sample has a value of each type. JSON's null is no value, as in SQL."""

    shift: int
    by_path: dict[KeyPath, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @classmethod
    def of(cls, shift: int, documents: Iterable[tuple[str, int]]) -> "KeyCounts":
        """Count documents, each of which stands for a number of rows."""
        counts = cls(shift)
        for text, rows in documents:
            try:
                counts._add((), json.loads(text, parse_int=float), rows)
            except (ValueError, RecursionError):
                # DuckDB and Snowflake can hold more than JSON allows, such as undefined.
                continue
        return counts

    def _add(self, path: KeyPath, value: Any, rows: int) -> None:
        if value is None:
            return
        self.by_path[path][_TYPES[type(value)]] += rows
        for holder in value if isinstance(value, list) else [value]:
            if isinstance(holder, dict) and len(path) < _MAX_DEPTH:
                self.by_path[path][_HOLDERS] += rows
                for key, inner in holder.items():
                    if not _ID.search(key):
                        self._add((*path, key), inner, rows)


class KeyTracker:
    """A tracker brings one column's keys up to date with tonight's sample."""

    def __init__(self, column: str, counts: KeyCounts, earlier: TableContents, at: datetime) -> None:
        self._column, self._at, self._shift = column, at, counts.shift
        self._counts = defaultdict(Counter, {self._name(path): own for path, own in counts.by_path.items()})
        paths = sorted(_without_numbered(counts.by_path), key=lambda path: (len(path), -counts.by_path[path].total()))
        self._parents = {self._name(path): self._name(path[:-1]) if path else None for path in paths}
        self._known = {path: key for path, key in earlier.keys.items() if key.column == column}
        sample = earlier.samples.get(column)
        # A sample of another size is held against the last one as if that had been of the same size.
        self._scale = 2.0 ** (sample.shift - counts.shift) if sample else 1.0
        self._before = {name: count * self._scale for name, count in sample.counts.items()} if sample else {}

    def keys(self) -> dict[str, JsonKey]:
        """Return the keys that were known, and those that have become common."""
        keys = {path: self._updated(path, key) for path, key in self._known.items()}
        for path, parent in self._parents.items():
            if (
                path not in keys
                and len(keys) < MAX_KEYS
                and (parent is None or (parent in keys and self._is_key(path)))
            ):
                keys[path] = self._updated(path, JsonKey(self._column, parent, {}))
        return keys

    def sample(self) -> JsonSample:
        """Return the counts against which the next night's are held."""
        counts = {_hashed(path, name): n for path, own in self._counts.items() for name, n in own.items()}
        added = sum(self._types(self._column).values()) - self._earlier(self._column, _TYPES.values())
        # A few new documents tell nothing yet, and so stay new until there are more.
        kept = self._before if self._before and 0 < added < 10 else counts
        return JsonSample(self._shift, dict(Counter(kept).most_common(_MAX_COUNTS)))

    def _name(self, path: KeyPath) -> str:
        return ".".join([self._column, *(key if re.fullmatch(r"[\w$ -]+", key) else json.dumps(key) for key in path)])

    def _types(self, path: str) -> dict[str, int]:
        return {name: count for name, count in self._counts[path].items() if name != _HOLDERS}

    def _earlier(self, path: str, names: Iterable[str]) -> float:
        return sum(self._before.get(_hashed(path, name), 0) for name in names)

    def _is_key(self, path: str) -> bool:
        parent = self._parents[path] or ""
        count, holders = sum(self._types(path).values()), self._counts[parent][_HOLDERS]
        if parent not in self._known and count >= max(2, _FIRST_SHARE * holders):
            return True
        return _is_common(count, holders, self._earlier(path, _TYPES.values()), self._earlier(parent, [_HOLDERS]))

    def _updated(self, path: str, key: JsonKey) -> JsonKey:
        tonight = self._types(path)
        filled, filled_before = sum(tonight.values()), self._earlier(path, _TYPES.values())
        types = {
            name: key.types.get(name, self._at)
            for name, count in sorted(tonight.items())
            if name in key.types
            or not key.types
            or _is_common(count, filled, self._earlier(path, [name]), filled_before)
        }
        if key.parent is None:
            return replace(key, types=types or key.types)
        rate = key.fill_rate
        rate = rate and replace(rate, total=rate.total * self._scale, filled=rate.filled * self._scale)
        holders = self._counts[key.parent][_HOLDERS]
        is_everywhere = holders >= sum(self._types(self._column).values())
        rate = update_fill_rate(rate, holders, filled, self._at, usual=_USUAL_SHARE, can_vanish=is_everywhere)
        return replace(key, types=types or key.types, fill_rate=rate)


def _is_common(count: int, total: int, count_before: float, total_before: float) -> bool:
    gained, added = count - count_before, total - total_before
    overall = count >= _COMMON_SHARE * total and count >= min(3, total / 2)
    return overall or (added > 0 and gained >= max(3, _COMMON_SHARE * added))


def _without_numbered(counts: Mapping[KeyPath, Any]) -> Iterator[KeyPath]:
    shapes = {path: (path[:-1], re.sub(r"\d+", "0", path[-1]) if path else None) for path in counts}
    siblings = Counter(shapes.values())
    return (path for path, shape in shapes.items() if siblings[shape] <= _MOST_NUMBERED)


def _hashed(path: str, type_name: str) -> str:
    return f"{zlib.crc32(f'{path} {type_name}'.encode()):08x}"
