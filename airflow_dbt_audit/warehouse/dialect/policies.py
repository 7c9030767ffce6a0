"""The row and masking policies that may hide data from a role."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Policy(NamedTuple):
    """What stands between the connection's role and a table's rows or a column's values."""

    kind: Literal["row", "masking"]
    #: As people read it.
    table: str
    #: Empty where the warehouse admits a policy without naming it.
    names: tuple[str, ...] = ()
    column: str | None = None

    def __str__(self) -> str:
        place = f"{self.table}.{self.column}" if self.column else self.table
        if not self.names:
            return f"{'row-level security' if self.kind == 'row' else 'a masking policy'} on {place}"
        return f"the {self.kind} {'policies' if self.names[1:] else 'policy'} {', '.join(self.names)} on {place}"


class Policies(NamedTuple):
    """The policies that apply to a query, as far as the role can see them."""

    found: Sequence[Policy] = ()
    #: A sentence for each place where the role could not look.
    unchecked: Sequence[str] = ()
