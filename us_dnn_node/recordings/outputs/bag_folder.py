"""Where a new bag may go. The launch files ask too, so this needs none of our libraries."""

import os
from pathlib import Path

from us_dnn_node.errors import InputError
from us_dnn_node.storage import remove_leftovers, user_path


def check_new_folder(name: str | Path) -> Path:
    """Return the full path of a folder that is empty or can be made."""
    path = user_path(name).resolve()
    remove_leftovers(path)  # As of a repair that was killed.
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path}: exists already, and is never overwritten; name a new folder")
    nearest = next(folder for folder in [path, *path.parents] if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{path}: cannot write in {nearest}")
    return path
