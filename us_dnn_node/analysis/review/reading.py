"""Getting what there is out of a bag that may be damaged or incomplete."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError, naming
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.storage import Entry, reading
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.losses import DamageError
from us_dnn_node.recordings.messages import read_grid, read_image

INFO = "us/image_info"
IMAGE = "us/image"
BMODE = "us/bmode"
MASK = "us/mask"
TARGETS = "us/targets"
FIRST_CYST = "sim/target"
ALL_CYSTS = "sim/targets"
FRAME_TOPICS = (FRAMES, INFO, IMAGE, BMODE, MASK, TARGETS, FIRST_CYST, ALL_CYSTS)
_FRAMES_OPEN = 256  # How many frames an output may trail its own by.
_DISTINCT_PROBLEMS = 20  # More would bury the page, so they share one line.


class FrameGroup(dict[str, Entry]):
    """The unread messages that carry one frame's stamp, by topic."""

    def message(self, name: str) -> Any:
        """Read one of them."""
        return self[name].message()


class Reader:
    """A bag, and what could not be read in it."""

    def __init__(self, bag: Bag) -> None:
        self.bag = bag
        self._problems: dict[str, None] = {}
        if next(bag.entries(), None) is None:
            raise InputError(next(iter(bag.losses), f"{bag.path}: holds no messages"))

    @property
    def problems(self) -> list[str]:
        """What has been lost or skipped so far, each in one line."""
        return [*self.bag.losses, *self._problems]

    def time_s(self, entry: Entry) -> float:
        """Return a message's time on the bag's clock, which a replay shows too."""
        return self.bag.clock.time_s(entry)

    def frame_time_s(self, group: FrameGroup) -> float:
        """Return the time of a raw frame, or else of the first message that stems from it."""
        if FRAMES in group:
            return self.time_s(group[FRAMES])
        return min(map(self.time_s, group.values()))

    @contextmanager
    def tolerating(self) -> Iterator[None]:
        """Note a problem, and go on after the block."""
        try:
            yield
        except DamageError:
            return  # The bag has already listed it among its losses.
        except (InputError, AttributeError) as error:  # A foreign message may lack a field.
            problem = str(error)
            if problem not in self._problems and len(self._problems) >= _DISTINCT_PROBLEMS:
                problem = "other problems"
            self._problems[problem] = None

    def find(self, *names: str) -> Iterator[tuple[str, Entry]]:
        """Yield the unread messages of some topics."""
        with self.tolerating():
            yield from self.bag.find(*names)

    def picture(self, group: FrameGroup, name: str) -> tuple[NDArray[np.uint8], Grid] | None:
        """Return a group's image or mask, if both it and its geometry can be read."""
        if name in group and INFO in group:
            with self.tolerating(), reading(self.bag.path):
                grid, image = read_grid(group.message(INFO)), group.message(name)
                with naming(name):
                    return read_image(image, grid), grid
        return None

    def echogenicity_models(self) -> set[str]:
        """Return the recorded models whose image estimates the tissue, with no mask painted in."""
        names = set()
        for _, entry in self.find("us/model"):
            with self.tolerating(), suppress(ValueError, KeyError, TypeError):
                note = json.loads(entry.message().data)
                if note["shows_echogenicity"]:
                    names.add(note["model"])
        return names

    def frame_groups(self) -> Iterator[FrameGroup]:
        """Yield each frame's messages. A stamp that comes again, as in a loop, is a new frame."""
        waiting: deque[tuple[bytes, FrameGroup]] = deque()
        newest: dict[bytes, FrameGroup] = {}
        for name, entry in self.find(*FRAME_TOPICS):
            stamp = entry.head[4:]
            if stamp not in newest or name in newest[stamp]:
                newest[stamp] = FrameGroup()
                waiting.append((stamp, newest[stamp]))
            newest[stamp][name] = entry
            if len(waiting) > _FRAMES_OPEN:
                stamp, group = waiting.popleft()
                if newest[stamp] is group:
                    del newest[stamp]
                yield group
        yield from (group for _, group in waiting)
