"""Writing a result file. The results wait on disk, so memory does not grow with their number."""

import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from numpy.lib import format as npy

from us_dnn_node.imaging.result import Result

_STACKS = ("image", "mask", "bmode", "iq")


@contextmanager
def result_writer(path: Path) -> Iterator[Callable[[Result], None]]:
    """Yield a function that adds a result. Add at least one, and all of one grid and method."""
    with ExitStack() as stack:
        waiting = {name: stack.enter_context(TemporaryFile(dir=path.parent)) for name in _STACKS}
        count = 0
        last: Result | None = None

        def add(result: Result) -> None:
            nonlocal count, last
            count += 1
            last = result
            for name, file in waiting.items():
                if (array := getattr(result, name)) is not None:
                    file.write(array.tobytes())

        yield add
        assert last is not None
        with zipfile.ZipFile(path, "w") as archive:
            for name, axis in [("x_m", last.grid.x_m), ("z_m", last.grid.z_m)]:
                with archive.open(f"{name}.npy", "w") as member:
                    npy.write_array(member, axis)
            for name, file in waiting.items():
                if (array := getattr(last, name)) is None:
                    continue
                shape = (count, *array.shape)
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, header)
                    file.seek(0)
                    shutil.copyfileobj(file, member)
