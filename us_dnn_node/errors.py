"""The error that users are shown without a traceback."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_TORCH_EXTRA = ("torch", "onnx", "onnxscript", "torchmetrics", "optuna")


class InputError(ValueError):
    """A frame, file or setting is unusable. The message names the field.

    `advice` is further help, which is too long for the console or for each file of a batch.
    """

    def __init__(self, message: object, advice: str = "") -> None:
        super().__init__(message)
        self.advice = advice
        if advice:
            self.__notes__ = [advice]  # Python prints these under a traceback.


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file or node in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}", error.advice) from None


def failed_import(error: BaseException) -> str | None:
    """Name the module that raised an error while it was being imported, if one did."""
    modules = [
        call.f_globals.get("__name__")
        for call, _ in traceback.walk_tb(error.__traceback__)
        if call.f_code.co_name == "<module>"
    ]
    return modules[-1] if modules else None


def explain(error: InputError | OSError) -> str:
    """Return an error as one line, without the number that Python puts before the system's."""
    if isinstance(error, OSError) and (module := failed_import(error)):
        return f"the Python module {module} cannot be loaded ({error}); check its installation"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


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
        library = (error.name or "").partition(".")[0]
        if library not in _TORCH_EXTRA:
            raise
        raise InputError(
            f"{purpose} needs {library}: run `pip install {' '.join(_TORCH_EXTRA)}`"
        ) from None
