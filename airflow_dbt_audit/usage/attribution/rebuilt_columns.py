"""Find the columns that a rebuild may have renamed, as dbt does without any ALTER."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.resolver import Reads, Resolver
from airflow_dbt_audit.usage.attribution.attributor import Attribution
from airflow_dbt_audit.usage.attribution.evidence import Executions
from airflow_dbt_audit.usage.logs.doubts import DoubtCause

_WORD = re.compile(r"[\w$]++")


@dataclass
class _MissingColumnsRead:
    """These queries name columns that a table lacks. The words are those of its last earlier build that had one."""

    missing: frozenset[str]
    executions: Executions
    built_at: int = 0
    words: set[str] = field(default_factory=set)


class RebuiltColumns:
    """A name that no build had is a typing error or no column at all, and casts no doubt."""

    def __init__(self, tables: Iterable[KnownTable], resolver: Resolver) -> None:
        self._columns, self._resolver = {table.relation: table.columns for table in tables}, resolver
        self._reads: dict[Relation, list[_MissingColumnsRead]] = defaultdict(list)

    def note_read(self, reads: Reads, executions: Executions) -> None:
        """Take in executions of the window."""
        for relation in reads.direct | reads.other if reads.missing else ():
            self._reads[relation].append(_MissingColumnsRead(reads.missing, executions))

    def note_build(self, text: str, session: Namespace, mentioned: Iterable[Relation], at: int) -> None:
        """Take in a tool's statement, after the window's queries."""
        for relation in self._reads.keys() & mentioned if self._reads else ():
            words = set(_WORD.findall(text.lower()))
            reads = [each for each in self._reads[relation] if each.built_at < at <= each.executions.last]
            for read in reads:
                if read.missing & words and relation in self._resolver.resolve(text, session).builds:
                    read.built_at, read.words = at, words

    def doubts(self) -> Iterator[tuple[Attribution, Executions]]:
        """Yield the columns of today that such a build did not name."""
        for relation, reads in self._reads.items():
            for read in (each for each in reads if each.words):
                found, names = Attribution(), self._columns[relation]
                later = (name for name in names if not read.words.issuperset(_WORD.findall(name.lower())))
                found.doubt(DoubtCause.REBUILT, (), ((relation, name) for name in later))
                yield found, read.executions
