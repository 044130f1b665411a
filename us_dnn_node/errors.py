"""The error that users are shown without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A frame, file or setting is unusable. The message names the field."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file or node in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Point from an unknown name to the likeliest known one, or list them all."""
    names = sorted(known)
    close = get_close_matches(wrong, names, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}"


@contextmanager
def needing_torch(purpose: str) -> Iterator[None]:
    """Turn a failed import of the optional torch libraries into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'{purpose} needs {error.name}: run `pip install ".[torch]"` in the checkout'
        ) from None
