"""Short ways to read a result's explanations, and to hold them to the warehouse."""

from collections import defaultdict


def texts(result):
    """The sentences in lower case, since Snowflake stores names in upper case."""
    assert result.explanations is not None, result.warnings
    return [each.text.lower() for each in result.explanations]


def explained(result):
    """`{column: [(pattern, value, rows)]}`, once the rows are seen to add up to each column's conflicts."""
    assert result.explanations is not None, result.warnings
    found = defaultdict(list)
    for each in result.explanations:
        if each.column_name:
            found[each.column_name.lower()].append((each.pattern, each.value, each.rows))
    conflicts = {each.column_name.lower(): each.conflicting_values for each in result.columns if each.has_difference}
    assert {column: sum(rows for *_, rows in each) for column, each in found.items()} == conflicts
    return dict(found)


def check_segments(tables, result, b_warehouse=None):
    """Paste each segment's SQL into its side's warehouse, and see that it holds the rows that it claims."""
    with_segments = [each for each in result.explanations if each.segment]
    assert with_segments
    for each in with_segments:
        is_added = each.status == "added"
        warehouse = b_warehouse if is_added and b_warehouse else tables.warehouse
        [(count,)] = warehouse.rows(
            f"SELECT COUNT(*) FROM {tables.b if is_added else tables.a} WHERE {each.segment.sql}"
        )
        assert count == each.segment.rows + each.segment.other_rows, each
