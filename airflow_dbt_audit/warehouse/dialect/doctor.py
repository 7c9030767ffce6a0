"""Build the questions that ``doctor`` asks. None of them writes, and none reads the rows of a user's table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from airflow_dbt_audit.core.tables import Table
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.warehouse.dialect.builder import DialectPart

#: Where each table has to be tried, so many of a schema's are.
TRIED_TABLES = 3


class Role(NamedTuple):
    """A role is who is connected, and to which database."""

    name: str
    database: str


class Right(NamedTuple):
    """A right is one thing that a job needs."""

    #: These words follow "may".
    what: str
    #: This query gives one value, which is true if the role has the right.
    query: str
    #: This statement or sentence tells how to give the right.
    grant: str
    #: A compiled query is not run, and the role has the right if it compiles.
    is_compiled: bool = False
    #: The job works without an optional right, though less well.
    is_optional: bool = False


class Probe(NamedTuple):
    """A probe is a question on behaviour that the vendor does not promise."""

    name: str
    #: This query counts how many things there are to look at, and how many of them need attention.
    query: str
    #: These say what it means if there are none, if all are fine, and if not. They take ``found`` and ``flagged``.
    if_none: str
    if_fine: str
    if_flagged: str


class DoctorSql(DialectPart, ABC):
    """This part has one warehouse's rights, probes and literals."""

    #: This query gives the server's version and the role. Either may be NULL.
    who: ClassVar[str]
    #: Unless the user names them, only so many schemas are looked at, since each takes a few statements.
    most_schemas: ClassVar[int] = 10
    #: These make a ``{value}`` of text into a kind, where a cast does not. None means that there is no such type.
    #: Binary is given in hex, an interval in hours, and an array or struct by one number that it is to hold.
    literals: ClassVar[Mapping[Kind, str | None]] = {}

    def has(self, kind: Kind) -> bool:
        """Tell whether the warehouse has a type of this kind."""
        return self.literals.get(kind, "") is not None

    def to_list(self, role: Role, schema: str) -> list[Right]:
        """List the rights that a schema profile takes, beyond being shown its tables."""
        return []

    def to_read(self, role: Role, schema: str, tables: Sequence[Table]) -> list[Right]:
        """List the rights that it takes to select from a schema's tables."""
        return [
            Right(
                f"read {schema}.{table.relation.name}",
                self.builder.sql("SELECT * FROM {table} WHERE FALSE", table=table.relation),
                self.read_grant(role, schema),
                is_compiled=True,
            )
            for table in tables[:TRIED_TABLES]
        ]

    @abstractmethod
    def read_grant(self, role: Role, schema: str) -> str:
        """Say what lets a role see and select all of a schema."""

    @abstractmethod
    def to_write(self, role: Role, schema: str, *, exists: bool) -> list[Right]:
        """List the rights that it takes to keep our own tables in a schema."""

    def to_read_log(self, role: Role, region: str | None) -> list[Right]:
        """List the rights that it takes to read the warehouse's own query log, if it has one."""
        return []

    def probes(self, role: Role, region: str | None) -> list[Probe]:
        """List the questions on the catalog and the log."""
        return []

    def quoted(self, *names: str) -> str:
        """Quote a dotted name for a statement that the user is to run."""
        return ".".join(self.builder.render(self.builder.identifier(name)) for name in names)


def materialized_views(query: str, cure: str) -> Probe:
    """Make a probe of a query that counts materialized views, and those whose definition the role is not shown."""
    return Probe(
        "materialized views in the catalog",
        query,
        "The role sees no materialized view.",
        "The catalog lists {found}, each with its definition.",
        f"The catalog lists {{found}}, but {{flagged}} without a definition, so usage cannot follow those. {cure}",
    )


def background_jobs(query: str, sender: str) -> Probe:
    """Make a probe of a query that counts the warehouse's own jobs in the log, and those that look like people's."""
    return Probe(
        "background jobs in the log",
        query,
        "The log of the last 7 days has none.",
        "The log of the last 7 days has {found}, and none passes for a person's query.",
        "The log of the last 7 days has {found}, of which {flagged} are written like queries and can make a model "
        f"count as used. To set them aside, put {sender} in exclude_users.",
    )
