"""What a recorded run made of each of its frames, so that a replay can show the same."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.storage import Entry
from us_dnn_node.recordings.messages import serialised_stamp_ns
from us_dnn_node.recordings.node_notes import RecordedModel
from us_dnn_node.recordings.outputs.seals import sha256
from us_dnn_node.recordings.replay.frame_note import LiveModel, LiveTarget
from us_dnn_node.storage import user_path

_INFO = "us/image_info"
_TARGETS = "us/targets"
# A frame that the live run skipped takes the targets of the nearest frame, if that is this close.
_SAME_SCENE_NS = 500_000_000
# Far more than any shipped model. It bounds what a bag can make us read.
_LARGEST_MODEL_BYTES = 500e6
# From the SHA-256 of a model file of version 0.2.0 to that of the same model with a checksum added.
_SAME_MODEL = {
    "d9310836168fb7e1b83155ee775fa99e8c7b79510172b5b1027384410df70196": (  # fast-painted
        "ae296c29b2fe9f55c509e9298b5a1c5b35dd297259655da849cad64aad398cd9"
    ),
    "cc039406c3a7b60034bc90f00bbaaab970caf013bcb9ad41275e754940c57575": (  # unfocused
        "9c5b4265e974ddbf8a8d186029a01cb7ccb3baa252a611796d62a7d1bcfe98d3"
    ),
    "5cf6aaa1eac33d61443d19ba7e9a8a0a61bdfbcc3fc91d86efd979c4f50cde4e": (  # subaperture
        "ccf55c2be1ed5f661250dfbca788126a1a6d0f16e29573e748961ca5802a3774"
    ),
    "a8e5864b142801bca03326311fe925e028e093ffd92740d0b0cc5ee3724d4b1b": (  # das-unet
        "8cf677aee9ad2840d172b8a750633b2a1734be89dd2c0da87b6b4de80d909023"
    ),
}


class LiveRun:
    """Looks up a bag's results by the index of a frame. What is damaged counts as not recorded."""

    def __init__(self, bag: Bag) -> None:
        found: dict[str, list[Entry]] = defaultdict(list)
        with suppress(InputError):
            for name, entry in bag.find(_INFO, _TARGETS):
                found[name].append(entry)
        self._arrivals_ns = [entry.time_ns for entry in bag.frame_entries]
        self._indices: dict[int, list[int]] = defaultdict(list)
        for index, entry in enumerate(bag.frame_entries):
            self._indices[serialised_stamp_ns(entry.head)].append(index)
        self._infos = self._by_frame(found[_INFO])
        self._targets = self._by_frame(found[_TARGETS])
        self._with_targets = sorted(self._targets)

        self._models: list[tuple[float, RecordedModel]] = []
        with suppress(InputError):
            for time_s, name, digest in bag.models():
                self._models.append((time_s, RecordedModel(name, digest)))
        self.max_depth_m: float | None = None
        """The dnn node's parameter, if it was set."""
        with suppress(InputError):
            for _, node, values in bag.parameters():
                if node == "dnn" and isinstance(values.get("max_depth_m"), float):
                    self.max_depth_m = values["max_depth_m"]

    def recorded_s(self, index: int) -> float:
        """Return the Unix time at which a frame was recorded."""
        return self._arrivals_ns[index] / 1e9

    def model(self, index: int) -> RecordedModel | None:
        """Return the model that imaged a frame, if the bag names one."""
        if not self._models:
            return None
        # A frame that waited while a model was loading was imaged by the new one.
        info = self._infos.get(index)
        imaged_s = info.time_ns / 1e9 if info else self.recorded_s(index)
        earlier = [model for time_s, model in self._models if time_s <= imaged_s]
        return earlier[-1] if earlier else self._models[0][1]

    def targets(self, index: int) -> list[LiveTarget] | None:
        """Return the targets that the servo node saw in a frame, if the bag has them."""
        after = bisect(self._with_targets, index)
        neighbours = self._with_targets[max(after - 1, 0) : after + 1]
        gaps = [(abs(self._arrivals_ns[i] - self._arrivals_ns[index]), i) for i in neighbours]
        for gap_ns, other in sorted(gaps):
            if gap_ns <= _SAME_SCENE_NS:
                with suppress(InputError, ValidationError):
                    return _read_targets(self._targets[other])
        return None

    def _by_frame(self, results: list[Entry]) -> dict[int, Entry]:
        """Give each result to the frame with its stamp; of several, the one nearest in time."""
        by_frame = {}
        for result in results:
            indices = self._indices.get(serialised_stamp_ns(result.head), [])
            after = bisect(indices, result.time_ns, key=self._arrivals_ns.__getitem__)
            neighbours = indices[max(after - 1, 0) : after + 1]
            gaps = [(abs(self._arrivals_ns[i] - result.time_ns), i) for i in neighbours]
            if gaps:
                by_frame[min(gaps)[1]] = result
        return by_frame


def _read_targets(entry: Entry) -> list[LiveTarget]:
    return [
        LiveTarget(
            id=target.id,
            x_m=target.centroid.x,
            z_m=target.centroid.z,
            area_m2=target.area_m2,
            selected=target.selected,
        )
        for target in entry.message().targets
    ]


def find_stand_in(
    model: RecordedModel, shipped: Mapping[str, Path | None], bag_path: Path
) -> LiveModel:
    """Find a recorded model on this computer. `shipped` has no file for a classical method.

    A bag may come from anyone, and a model file holds a graph that is run. So a path that a bag
    names is used only if the file there has the recorded hash, and did not come inside the bag.
    """
    if model.name in shipped and shipped[model.name] is None:
        return LiveModel(name=model.name, stand_in=model.name, is_same_file=True)
    hashes = {model.sha256, _SAME_MODEL.get(model.sha256, model.sha256)}
    candidates = dict(shipped)
    with suppress(OSError, ValueError, RuntimeError):  # The name may be no valid path at all.
        path = user_path(model.name).resolve()
        if model.name not in shipped and not path.is_relative_to(bag_path.resolve()):
            candidates = {model.name: path} | candidates
    for name, file in candidates.items():
        if _sha256(file) in hashes:
            return LiveModel(name=model.name, stand_in=name, is_same_file=True)
    if model.name in shipped:
        return LiveModel(name=model.name, stand_in=model.name, is_same_file=False)
    return LiveModel(name=model.name)


def _sha256(path: Path | None) -> str | None:
    with suppress(OSError):
        if path and path.is_file() and 0 < path.stat().st_size <= _LARGEST_MODEL_BYTES:
            return sha256(path)
    return None
