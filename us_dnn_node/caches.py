"""A place for the libraries' caches and logs, where the home folder is read-only."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def redirect_caches() -> None:
    """Without this, numba would refuse to load, and matplotlib would complain at each start."""
    if _is_writable(Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))):  # noqa: PTH111
        return
    folder = _private_folder()
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
    if "ROS_HOME" not in os.environ:
        os.environ.setdefault("ROS_LOG_DIR", str(folder / "ros"))
    if not os.access(Path(__file__).parent, os.W_OK):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
        if "numba" in sys.modules:
            sys.modules["numba"].config.reload_config()


def _is_writable(folder: Path) -> bool:
    return os.access(folder if os.path.lexists(folder) else folder.parent, os.W_OK | os.X_OK)


def _private_folder() -> Path:
    """Numba runs what its cache holds, so no other user may be able to write there."""
    import tempfile

    folder = Path(tempfile.gettempdir()) / f"us_dnn_node-{os.getuid()}"
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    status = folder.lstat()
    if status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700:
        return folder
    return Path(tempfile.mkdtemp(prefix="us_dnn_node-"))
