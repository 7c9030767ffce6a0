"""Find which macros a piece of dbt's Jinja may run, by their names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from airflow_dbt_audit.dbt.artifacts import Entry
from airflow_dbt_audit.dbt.templates import Template, read_template


class Macros:
    """This holds a manifest's macros by unique id. Where a name may mean several, all of them count."""

    def __init__(self, entries: Mapping[str, Entry], project: str | None, adapter: str | None) -> None:
        self._entries = entries
        self._project = project
        self._prefixes = ("default", adapter)
        #: These packages come with dbt and its adapters, one of which may build on another.
        self._built_in = {"dbt", *(f"dbt_{name}" for name in (adapter, "bigquery", "duckdb", "postgres", "snowflake"))}
        self._calls: dict[tuple[str, str], frozenset[str]] = {}

    def __contains__(self, unique_id: str) -> bool:
        return unique_id in self._entries

    def code(self, unique_id: str) -> str:
        """Return the macro as written, or the empty text if the manifest has none of that id."""
        return self._entries[unique_id].get("macro_sql") or "" if unique_id in self else ""

    def recorded(self, unique_id: str) -> set[str]:
        """Return the macros that dbt itself found the macro to call."""
        return set((self._entries.get(unique_id, {}).get("depends_on") or {}).get("macros") or ())

    def is_built_in(self, unique_id: str) -> bool:
        return _package(unique_id) in self._built_in

    def run_by(self, code: str, package: str) -> set[str]:
        """Return all that the code of a node in this package may run, directly or not."""
        return self.with_callees(self._named_in(read_template(code), {package}), package)

    def with_callees(self, unique_ids: Iterable[str], package: str) -> set[str]:
        """Return these macros and all that they may run, for a node in this package."""
        reached = {unique_id for unique_id in unique_ids if unique_id in self}
        waiting = list(reached)
        while waiting:
            new = self._called_by(waiting.pop(), package) - reached
            reached |= new
            waiting.extend(new)
        return reached

    def building(self, config: Entry) -> set[str]:
        """Return the materialization and the strategy by which dbt builds a node with this config."""
        names = [f"materialization_{config.get('materialized')}_{prefix}" for prefix in self._prefixes]
        names.append(f"get_incremental_{str(config.get('incremental_strategy') or 'default').replace('+', '_')}_sql")
        names.append(f"snapshot_{str(config.get('strategy')).rpartition('.')[2]}_strategy")
        if config.get("materialized") != "incremental":
            del names[-2]
        found = {unique_id for name in names for unique_id in self._by_name.get(name, ())}
        # A package can add a materialization, but only the project can replace one of dbt's.
        return {each for each in found if _package(each) in (self._project, *self._built_in)} or found

    def _called_by(self, unique_id: str, package: str) -> frozenset[str]:
        if (unique_id, package) not in self._calls:
            named = set(self._named_in(read_template(self.code(unique_id)), {package, _package(unique_id)}, unique_id))
            named.update(each for each in self.recorded(unique_id) if each in self)
            self._calls[unique_id, package] = frozenset(named)
        return self._calls[unique_id, package]

    def _named_in(self, template: Template, packages: Collection[str], caller: str | None = None) -> Iterator[str]:
        # dbt's own macros use ordinary words as variables, and reach only those of a project that replace theirs.
        is_built_in = caller is not None and self.is_built_in(caller)
        visible = {*packages, self._project, *self._built_in} | (self._packages & (template.names | template.strings))
        for name in template.callables & self._by_name.keys():
            found = self._by_name[name]
            if not is_built_in or any(map(self.is_built_in, found)):
                # The project's dispatch setting, which no manifest holds, may put any package first for an adapter.
                yield from (each for each in found if _package(each) in visible or self._is_for_adapter(each))
        if not is_built_in:
            anywhere = template.searched & {"context", "dispatch", "render", "attr"}
            searched = self._packages - self._built_in if anywhere else self._packages & template.searched
            yield from (each for each in self._entries if _package(each) in searched) if searched else ()

    def _is_for_adapter(self, unique_id: str) -> bool:
        return unique_id.rpartition(".")[2].startswith(f"{self._prefixes[1]}__")

    @cached_property
    def _packages(self) -> set[str]:
        return set(map(_package, self._entries))

    @cached_property
    def _by_name(self) -> Mapping[str, list[str]]:
        """Return each macro under its name, and under the name that is dispatched to it."""
        by_name = defaultdict(list)
        for unique_id in self._entries:
            name = unique_id.rpartition(".")[2]
            by_name[name].append(unique_id)
            prefix, _, dispatched = name.partition("__")
            if dispatched and prefix in self._prefixes:
                by_name[dispatched].append(unique_id)
        return dict(by_name)


def _package(unique_id: str) -> str:
    return unique_id.split(".")[1]
