"""Merge the accepted changes of a table into its base."""

from collections.abc import Callable, Collection, Mapping, Sequence

from airflow_dbt_audit.core.names import find_name
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.drift.detect.profile_pairs import ProfilePair
from airflow_dbt_audit.profiles.column_pairs import same_columns
from airflow_dbt_audit.profiles.contents import TableContents
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.safe_select.columns import unquoted


def new_base(
    pair: ProfilePair, grader: Grader, columns: Sequence[str], renames: Mapping[str, str], held: Collection[str | None]
) -> TableProfile | None:
    """Return a table's new base, or None if it keeps the one that it has.

    :param columns: only the changes to these are accepted, if there are any.
    :param held: the changes to these columns are not accepted. None stands for the table itself.
    """
    base, current = pair
    keeps_table = bool(columns) or None in held
    if base is None or base.missing or current.missing:
        return None if keeps_table else current
    is_wanted = _among([*columns, *renames, *renames.values()], pair) if columns else lambda _: True
    is_held = _among([name for name in held if name], pair)

    def is_accepted(column: ProfiledColumn | None) -> bool:
        return column is not None and is_wanted(column) and not is_held(column)

    kept = same_columns(base.columns, current.columns)
    former = {new: old for old, new in kept.items()}
    merged = [
        _with_last_counts(new, former.get(new)) if is_accepted(new) or is_accepted(former.get(new)) else former.get(new)
        for new in current.columns
    ]
    for position, old in enumerate(base.columns):
        if old not in kept:
            merged.insert(position, old._replace(retired=old.retired or is_accepted(old)))
    renamed = tuple(each._replace(renamed_to=renames.get(each.name, each.renamed_to)) for each in merged if each)
    table = (base if keeps_table else current)._replace(
        columns=renamed, contents=_contents(base, current, columns, held)
    )
    # Asking the rules lets a new rule's change be accepted too, whatever it looks at.
    differs = (table.kind, set(renamed)) != (base.kind, set(base.columns)) or grader.changes("", base, table)
    return table if differs else None


def _contents(
    base: TableProfile, current: TableProfile, columns: Sequence[str], held: Collection[str | None]
) -> TableContents | None:
    """Merge what was seen in the rows. To name a column or key is to name the keys inside it."""
    if current.contents is None:
        return base.contents
    wanted = tuple(f"{unquoted(name).lower()}." for name in columns)

    def is_accepted(name: str | None) -> bool:
        return name not in held and (not wanted or (name is not None and f"{name.lower()}.".startswith(wanted)))

    return (base.contents or TableContents()).completed(current.contents).accepting(current.contents, is_accepted)


def _with_last_counts(new: ProfiledColumn, old: ProfiledColumn | None) -> ProfiledColumn:
    """A snapshot that counted no rows must not make the base forget whether a column had values."""
    if new.row_count or old is None or old.retired:
        return new
    return new._replace(row_count=old.row_count, null_count=old.null_count, values_seen_at=old.values_seen_at)


def _among(wanted: Sequence[str], pair: ProfilePair) -> Callable[[ProfiledColumn], bool]:
    """Return a test of whether a column is one of the wanted ones, or a field of one."""
    sides = [{column.name for column in table.columns} for table in pair if table]
    names = {found for name in wanted for side in sides if (found := find_name(name, side))}
    structs = tuple(f"{name}." for name in names)
    return lambda column: column.name in names or bool(column.parent and column.name.startswith(structs))
