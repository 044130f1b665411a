"""A lossless replay to a new bag, made in one process and without ROS.

It takes the `replay` pipeline's launch arguments, and writes what that pipeline's nodes would.
"""

import math
import time
from collections.abc import Mapping
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, TypeVar

import cv2

from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.blobs import find_blobs
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.result import Result
from us_dnn_node.imaging.settings import ImagerSettings
from us_dnn_node.launching.supervisor import stop_requests
from us_dnn_node.progress import progress, say
from us_dnn_node.recordings import messages, node_notes
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.continuity import RepeatDetector
from us_dnn_node.recordings.losses import shortened
from us_dnn_node.recordings.replay.live_run import find_stand_in
from us_dnn_node.recordings.replay.live_targets import LiveTargets
from us_dnn_node.recordings.replay.player import Cue, Player
from us_dnn_node.recordings.replay.settings import PlaybackSettings
from us_dnn_node.resources import shipped_files
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings
from us_dnn_node.settings import Settings
from us_dnn_node.storage import read_yaml, user_path

S = TypeVar("S", bound=Settings)
_ONLY_FOR_NODES = {"use_sim_time", "reliable", "require_mask", "source", "scanner_host"}
_ONLY_FOR_NODES |= {"scanner_port", "scenario", "probe", "depth_m", "waves", "seed"}
"""Parameters that a user's file may hold, and that mean nothing without the nodes."""
_DOUBLE = 3  # The type of a float in rcl_interfaces/ParameterValue.


def is_offline(values: Mapping[str, str]) -> bool:
    """Return whether a replay that is recorded is asked for nothing but a whole new bag."""
    settings = _settings(PlaybackSettings, "driver", values)
    return settings.lossless and settings.exit_at_end and not settings.paused


def write_replay(values: Mapping[str, str], duration_s: float | None = None) -> list[str]:
    """Image every frame into the bag `values["record"]`. Return a line for each that failed."""
    stops, problems = stop_requests(), []
    end_s = time.monotonic() + (math.inf if duration_s is None else duration_s)
    replay = _Replay(values)
    player = replay.player
    if player.recording.cut_short:
        say(player.recording.CUT_SHORT_NOTE)
    frames = range(player.next_index(), len(player.recording))
    with BagWriter(values["record"]) as bag, bag.stopping_on_failure():
        for _ in progress(frames, "Frames", len(frames)):
            if stops or time.monotonic() > end_s:
                break
            try:
                replay.write(player.take(), bag)
            except InputError as error:
                problems.append(str(error))
            bag.flush_leaving_room()
        replay.write_ending(bag, node_notes.FINISHED if player.ended else node_notes.STOPPED)
    say(f"Wrote {replay.imaged:,} of {len(frames):,} frames with their results to {bag.path}")
    return shortened(list(dict.fromkeys([*player.recording.losses, *problems])))


def _settings(kind: type[S], node: str, values: Mapping[str, str]) -> S:
    """Return some of a node's settings, from the launch arguments and the user's parameter file."""
    sections = read_yaml(user_path(values["params_file"])) if values.get("params_file") else {}
    shared, own = (
        sections.get(name, {}).get("ros__parameters") or {} for name in ("/**", f"/**/{node}")
    )
    given = shared | own | {name: value for name, value in values.items() if value}
    # The node's own section is passed on whole, so that a misspelt name is refused.
    names = (given.keys() & kind.model_fields.keys()) | (own.keys() - _ONLY_FOR_NODES)
    with naming(node):
        return kind(**{name: given[name] for name in names})


class _Replay:
    """Does the work of the driver, dnn and servo nodes for one frame after another."""

    def __init__(self, values: Mapping[str, str]) -> None:
        settings = _settings(PlaybackSettings, "driver", values)
        self.player = Player(settings)
        self.imaged = 0
        self._dnn = _settings(ImagerSettings, "dnn", values)
        self._servo = Servo(_settings(ServoSettings, "servo", values))
        self._repeats, self._as_live = RepeatDetector(), LiveTargets()
        run, path = self.player.run, self.player.recording.path
        self._depth_m = self._dnn.max_depth_m or (run.max_depth_m if run else None)
        self._stand_in = cache(partial(find_stand_in, shipped=shipped_files(), bag_path=path))
        self._imager, self._explain = cache(self._load), cache(say)
        self._imager(self._model_for(self.player.next_index()))  # It fails before a bag is made.
        self._model, self._counter, self._now_s = "", 0, 0.0
        self._zero_s: float | None = None

    def _load(self, model: str) -> Imager:
        dnn = self._dnn
        imager = Imager(model, device=dnn.device, threads=dnn.threads, max_depth_m=self._depth_m)
        imager.warm_up()
        return imager

    def _model_for(self, index: int) -> str:
        """Return the user's model, or else the one that imaged this frame when it was recorded."""
        recorded = self.player.run.model(index) if self.player.run else None
        if recorded is None or "model" in self._dnn.model_fields_set:
            return self._dnn.model
        live = self._stand_in(recorded)
        model = live.stand_in or self._dnn.model
        self._explain(live.explained(model))
        return model

    def write(self, cue: Cue, bag: BagWriter) -> None:
        """Write a frame under its recorded stamp, and then its results."""
        if self._zero_s is None:
            self._zero_s = cue.stamp_s - self.player.time_s
        self._now_s = self._zero_s + self.player.time_s  # Unlike a stamp, it never falls back.
        if (model := self._model_for(cue.number)) != self._model:
            self._write_model(model, bag)
        if cue.jumps:
            self._counter = 0
            self._servo.tracker.restart()
        header = {"stamp": messages.stamp_fields(cue.stamp_s), "frame_id": messages.PROBE_FRAME}
        shared = {"header": header, "source": messages.REPLAYED}
        frame = self.player.recording[cue.number]
        fields = bag.write_frame(self._now_s, frame, counter=self._counter, **shared)
        message = SimpleNamespace(**fields)
        self._counter += 1
        if frozen := self._repeats.is_frozen(message):
            bag.write("us/repeats", self._now_s, **header)

        began_s, imager = time.perf_counter(), self._imager(model)
        result = imager(frame)
        self._now_s += time.perf_counter() - began_s  # A report takes this for the latency.
        shared |= {"frozen": frozen, "unfit_to_steer": not imager.method.fit_to_steer}
        info = messages.info_fields(result) | {"counter": message.counter, "model": model}
        bag.write("us/image_info", self._now_s, **shared, **info)
        self._write_pictures(result, header, bag)
        if result.mask is not None:
            targets = self._targets(result, cue.number)
            bag.write("us/targets", self._now_s, **shared, targets=targets)
        self.imaged += 1

    def _write_model(self, model: str, bag: BagWriter) -> None:
        """Note a change of model, and the depth, so that a replay of the new bag uses both."""
        self._model = model
        self._servo.tracker.restart()
        note = node_notes.model_note(model, self._imager(model).method)
        bag.write("us/model", self._now_s, data=note)
        if self._depth_m:
            depth = {
                "name": "max_depth_m",
                "value": {"type": _DOUBLE, "double_value": self._depth_m},
            }
            bag.write("parameter_events", self._now_s, node="/dnn", new_parameters=[depth])

    def _write_pictures(self, result: Result, header: Any, bag: BagWriter) -> None:
        for name, picture in [
            ("mask", result.mask),
            ("image", result.image),
            ("bmode", result.bmode),
        ]:
            if picture is not None:
                fields = messages.image_fields(cv2.convertScaleAbs(picture, alpha=255))
                bag.write(f"us/{name}", self._now_s, header=header, **fields)

    def _targets(self, result: Result, index: int) -> list[Any]:
        assert result.mask is not None
        blobs = find_blobs(result.mask, result.grid, result.outline_m, result.regions)
        targets = [
            SimpleNamespace(
                **messages.target_fields(track.blob), **self._servo.tracker.fields(track)
            )
            for track in self._servo.see(blobs, self.player.time_s)
        ]
        self._as_live.relabel(targets, self.player.run.targets(index) if self.player.run else None)
        return targets

    def write_ending(self, bag: BagWriter, state: str) -> None:
        """Say how the replay ended, which a report of the new bag begins with."""
        for node in ("driver", node_notes.RECORDER):
            bag.write(node_notes.NODES_TOPIC, self._now_s, data=node_notes.node_note(node, state))
