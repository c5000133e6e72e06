"""Tables on standard output."""

from collections.abc import Collection, Sequence

from popcore.utils.tables import format_table


def print_table(rows: Sequence[Sequence[str]], left_aligned: Collection[int] = (0,)) -> None:
    """Print `rows`. Columns are right-aligned unless their index is in `left_aligned`."""
    if rows:
        print(format_table(rows, left_aligned))
