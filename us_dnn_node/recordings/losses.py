"""How readers say that a part of a recording is lost."""

from collections.abc import Sequence

from us_dnn_node.errors import InputError

_MOST_LINES = 20  # A failing disk can damage thousands of places.


class DamageError(InputError):
    """A part of a recording cannot be read. The rest may still be whole."""


def shortened(losses: Sequence[str]) -> list[str]:
    """Return the lines that state these losses, with a count in place of a long tail."""
    if len(losses) <= _MOST_LINES:
        return list(losses)
    return [*losses[:_MOST_LINES], f"{len(losses) - _MOST_LINES:,} more places are damaged"]


def refuse_losses(losses: Sequence[str]) -> None:
    """Raise if anything was lost, so that no caller takes a part for the whole."""
    if losses:
        raise DamageError("; ".join(losses))
