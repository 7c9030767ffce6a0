"""Row and masking policies may hide data from a role."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Policy(NamedTuple):
    """A policy stands between the connection's role and a table's rows or a column's values."""

    kind: Literal["row", "masking"]
    #: The name is spelt as people read it.
    table: str
    #: This is empty where the warehouse admits a policy without naming it.
    names: tuple[str, ...] = ()
    column: str | None = None

    def __str__(self) -> str:
        subject = f"{self.table}.{self.column}" if self.column else self.table
        if not self.names:
            return f"{'row-level security' if self.kind == 'row' else 'a masking policy'} on {subject}"
        return f"the {self.kind} {'policies' if self.names[1:] else 'policy'} {', '.join(self.names)} on {subject}"


class Policies(NamedTuple):
    """These policies apply to a query, as far as the role can see them."""

    found: Sequence[Policy] = ()
    #: Each of these sentences says where the role could not look.
    unchecked: Sequence[str] = ()
