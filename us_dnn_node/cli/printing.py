"""Tables on the terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows of plain text under the first one, unless they hold nothing but labels."""
    heads, *lines = rows
    table = Table(*(Column(Text(head)) for head in heads), box=None)
    for line in lines:
        table.add_row(*map(Text, line))
    if heads[1:]:
        Console(width=60 + 28 * len(heads)).print(table, "")
