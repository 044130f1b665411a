"""The driver's frames from a recording. Nothing else in a bag is published again."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from pydantic import Field
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from us_dnn_msgs.msg import ChannelFrame, ImageInfo, PlaybackStatus
from us_dnn_msgs.srv import Seek

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError, naming
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.driver.frame_outlet import FrameOutlet
from us_dnn_node.nodes.driver.replay_model import ReplayModel
from us_dnn_node.recordings.bags.reading import BagRecording
from us_dnn_node.recordings.files import open_recording
from us_dnn_node.recordings.messages import frame_to_fields, nanoseconds
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.replay.frame_note import NOTES, FrameNote
from us_dnn_node.recordings.replay.live_run import LiveRun
from us_dnn_node.recordings.replay.playhead import Playhead

_MATCHING_S = 0.5  # A subscriber may learn of this node later than this node learns of it.
_IDLE_S, _STATUS_S, _CLOCK_S = 0.05, 0.1, 0.01
_RESEND_S, _PATIENCE_S = 5.0, 10.0
_MOST_UNWRITTEN = 8  # Publishers keep ten messages for a subscriber that has missed them.
_LINGER_S = 1.0  # For the last frame to pass through the other nodes.
_FIRST_STAMP_S = 1.0  # To ROS, a time of zero means that no clock has been heard.


class PlaybackSettings(ReadOptions):
    """The driver's parameters for a recording."""

    path: str | None = Field(default=None, description="the frame file or bag, if source is file")
    loop: bool = Field(default=True, description="start again after the last frame")
    rate: float = Field(default=1.0, ge=0.01, le=1000, description="times the recording's speed")
    offset_s: float = Field(default=0.0, ge=0, description="seconds to skip at each pass's start")
    paused: bool = Field(default=False, description="wait for replay/resume or replay/step")
    lossless: bool = Field(default=False, description="wait until dnn has imaged each frame")
    clock: bool = Field(default=False, description="keep the recorded stamps, and publish /clock")
    exit_at_end: bool = Field(default=False, description="play once, then end the node")
    recorded_model: bool = Field(
        default=False, description="have dnn use the model that was live at each frame of a bag"
    )
    recorded_depth: bool = Field(
        default=False, description="have dnn use the max_depth_m that was live in a bag"
    )
    listeners: int = Field(
        default=1, ge=0, description="subscribers to wait for; after the first, for 10 s"
    )


class Playback:
    """Plays a recording's frames, starting when someone listens.

    The frame counter starts again wherever the scene jumps, which resets the servo's tracker.
    """

    def __init__(self, node: BaseNode[Any], outlet: FrameOutlet) -> None:
        self._node, self._outlet = node, outlet
        self._settings = settings = node.settings
        with naming("path"):
            options = settings.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
            self._recording = open_recording(settings.path, **options)
            frame_to_fields(self._recording[0])  # Refuses a kind of frame that cannot be sent.
        if self._recording.cut_short:
            node.get_logger().warning(self._recording.CUT_SHORT_NOTE)
        stamps_s = self._recording.stamps_s
        even_s = _FIRST_STAMP_S + np.arange(len(self._recording)) / settings.rate_hz
        self._head = Playhead(even_s if stamps_s is None else stamps_s, 1 / settings.rate_hz)
        # rate_hz changes a bag's pace, but not the times by which its frames are known.
        if stamps_s is None or "rate_hz" in settings.model_fields_set:
            self._stamps_s, self._gaps_s = even_s, np.full(len(even_s), 1 / settings.rate_hz)
        else:
            self._stamps_s, self._gaps_s = stamps_s, self._head.gaps_s
        with naming("offset_s"):
            self._head.seek(settings.offset_s)
        self._loops = settings.loop and not settings.exit_at_end
        self._paused, self._steps, self._time_s = settings.paused, 0, settings.offset_s
        self._heard_s = self._start_s = self._sent_s = math.inf
        self._began_s = time.monotonic()
        self._due_s = self._clock_s = self._next_clock_s = 0.0
        self._awaited: tuple[Frame, Time] | None = None
        self._unwritten = deque[Time]()
        self._hears_dnn = self._follows_recorder = False
        self._shown: int | None = None
        self._is_repeat = False
        self._run = (
            LiveRun(self._recording.bag) if isinstance(self._recording, BagRecording) else None
        )
        for loss in self._recording.losses:
            node.reject(loss)
        self._model = ReplayModel(node, self._run, self._recording.path, self._repeat)

        self._notes = node.offer(String, NOTES)
        self._status = node.offer(PlaybackStatus, "replay/status")
        self._serve(Trigger, "pause", lambda _: self._set_paused(True))
        self._serve(Trigger, "resume", lambda _: self._set_paused(False))
        self._serve(Trigger, "step", lambda _: self._step())
        self._serve(Trigger, "step_back", lambda _: self._step_back())
        self._serve(Trigger, "repeat", lambda _: self._repeat())
        self._serve(Seek, "seek", lambda request: self._seek(request.time_s))
        if settings.lossless:
            node.listen(
                ImageInfo, "us/image_info", lambda info: self._done(info.header), reliable=True
            )
            node.listen(Header, "us/refusals", self._refused, reliable=True)
            node.listen(Time, "recorder/written", self._written, reliable=True)
            # Subscribed last, so a message here shows that dnn has discovered all of the above.
            node.listen(String, "us/model", self._on_model, latched=True)
        if settings.clock:
            self._clock = node.offer(Clock, "/clock")
            node.every(_CLOCK_S, self._run_clock)
        node.every(_STATUS_S, self._publish_status)
        self._timer = node.every(_IDLE_S, self._tick)

    @property
    def _ended(self) -> bool:
        return self._head.ended and not self._loops

    def _serve(self, kind: type, name: str, action: Callable[[Any], None]) -> None:
        def answer(request: Any, response: Any) -> Any:
            try:
                action(request)
            except InputError as error:
                response.message = str(error)
            else:
                response.success = True
                self._tick()
                self._publish_status()
            return response

        self._node.create_service(kind, f"replay/{name}", answer)

    def _set_paused(self, paused: bool) -> None:
        if self._ended and not paused:
            raise InputError("the recording has ended; seek to an earlier time")
        self._paused, self._steps = paused, 0

    def _step(self) -> None:
        if self._ended:
            raise InputError("the recording has ended; seek to an earlier time")
        self._paused, self._steps = True, self._steps + 1

    def _step_back(self) -> None:
        index = self._head.next_index + self._steps - 2  # Steps that are still to come count too.
        if index < 0:
            raise InputError("this is the recording's first frame")
        self._head.return_to(index % len(self._recording))
        self._paused, self._steps = True, 1

    def _repeat(self) -> None:
        """While no frames flow, send the present one again, so that its results are made anew."""
        if (self._paused or self._ended) and not self._steps:
            self._steps = 1
            if self._shown is not None:
                self._head.return_to(self._shown)
                self._is_repeat = True

    def _seek(self, time_s: float) -> None:
        self._head.seek(time_s)
        self._due_s, self._steps = 0.0, int(self._paused)  # Paused, it shows the new place.

    def _done(self, header: Header) -> None:
        if self._awaited and header.stamp == self._awaited[1]:
            self._awaited = None
            self._tick()

    def _on_model(self, _note: String) -> None:
        self._hears_dnn = True
        self._unwritten.clear()  # The recorder may now expect masks that these frames never had.

    def _refused(self, header: Header) -> None:
        self._node.reject("the dnn node refused a frame")
        if self._unwritten and self._unwritten[-1] == header.stamp:
            self._unwritten.pop()
        self._done(header)

    def _written(self, stamp: Time) -> None:
        self._follows_recorder = self._follows_recorder or self._takes_frames("recorder/written")
        if stamp in self._unwritten:
            while self._unwritten.popleft() != stamp:
                pass
            self._tick()

    def _takes_frames(self, topic: str) -> bool:
        """Say whether a node that publishes `topic` subscribes to the frames."""
        node = self._node
        senders = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
        takers = node.get_subscriptions_info_by_topic(node.resolve_topic_name("us/channel_frames"))
        return bool({end.node_name for end in senders} & {end.node_name for end in takers})

    def _sees_recorder(self) -> bool:
        return bool(self._node.count_publishers(self._node.resolve_topic_name("recorder/written")))

    @property
    def _recorder_lags(self) -> bool:
        return len(self._unwritten) >= (1 if self._ended else _MOST_UNWRITTEN)

    def _tick(self) -> None:
        now_s, is_loading = time.monotonic(), False
        if now_s < self._start_s:
            heard = self._is_heard()
            self._start_s = min(self._start_s, now_s + _MATCHING_S) if heard else math.inf
        elif self._awaited:
            if now_s - self._sent_s > _RESEND_S:
                self._node.get_logger().warning("Waiting for the dnn node.", once=True)
                self._outlet.counter -= 1
                self._send(*self._awaited)
        elif self._recorder_lags:
            if not self._sees_recorder():
                self._unwritten.clear()
                self._follows_recorder = False
        elif self._ended:
            if self._settings.exit_at_end and now_s - self._sent_s > _LINGER_S:
                raise SystemExit(int(self._node.rejected > 0))
        elif self._steps or (not self._paused and now_s >= self._due_s):
            if self._head.ended:
                self._head.seek(self._settings.offset_s)
            is_loading = not self._model.is_ready_for(self._head.next_index)
            if not is_loading:
                self._steps = max(self._steps - 1, 0)
                self._play(now_s)
        idle = self._paused or self._awaited or self._ended or now_s < self._start_s
        idle = idle or self._recorder_lags or is_loading
        wait_s = _IDLE_S if idle else min(max(self._due_s - time.monotonic(), 1e-4), _IDLE_S)
        self._timer.timer_period_ns = round(wait_s * 1e9)
        self._timer.reset()

    def _absent_node(self) -> str | None:
        """Name a node that would miss the first frame or its outputs."""
        if not (self._hears_dnn and self._takes_frames("us/image_info")):
            return "dnn"
        return "recorder" if self._sees_recorder() and not self._follows_recorder else None

    def _is_heard(self) -> bool:
        if self._settings.lossless and (absent := self._absent_node()):
            if time.monotonic() - self._began_s > _PATIENCE_S:
                self._node.get_logger().warning(f"Waiting for the {absent} node.", once=True)
            return False
        if listeners := self._outlet.listeners:  # A recorder that has failed will never come.
            self._heard_s = min(self._heard_s, time.monotonic())
        waited_s = time.monotonic() - self._heard_s
        return bool(listeners >= self._settings.listeners) or waited_s > _PATIENCE_S

    def _play(self, now_s: float) -> None:
        index, jumps = self._head.take()
        if jumps:
            self._outlet.counter = 0
        elif index == self._shown and self._is_repeat:
            # The same counter tells the servo node that no time has passed in the tissue.
            self._outlet.counter = max(self._outlet.counter - 1, 0)
        self._is_repeat = False
        self._time_s, gap_s = float(self._head.times_s[index]), float(self._gaps_s[index])
        wait_s = gap_s / self._settings.rate  # After a delay, frames do not bunch to catch up.
        self._due_s = (self._due_s if now_s - self._due_s < wait_s else now_s) + wait_s
        stamp = self._node.get_clock().now().to_msg()
        if self._settings.clock:
            self._clock_s = self._stamps_s[index]
            if len(self._recording) == 1:  # Time goes on over a still picture.
                self._clock_s += self._outlet.counter * gap_s
            self._next_clock_s, stamp = self._clock_s + gap_s, _stamp(self._clock_s)
            self._clock.publish(Clock(clock=stamp))
        self._sent_s, self._shown = now_s, index
        self._notes.publish(String(data=self._note(index, stamp, wait_s).model_dump_json()))
        try:
            self._send(self._recording[index], stamp)
        except InputError as error:
            self._node.reject(str(error))
        else:
            if self._follows_recorder:
                self._unwritten.append(stamp)
        if self._ended:
            self._node.get_logger().info("The recording has ended.")

    def _note(self, index: int, stamp: Time, wait_s: float) -> FrameNote:
        return FrameNote(
            stamp_ns=nanoseconds(stamp),
            path=str(self._recording.path.absolute()).encode(errors="replace").decode(),
            index=index,
            time_s=self._time_s,
            wait_s=wait_s,
            recorded_s=self._run.recorded_s(index) if self._run else None,
            model=self._model.live(index),
            targets=self._run.targets(index) if self._run else None,
        )

    def _send(self, frame: Frame, stamp: Time) -> None:
        self._outlet.send(frame, ChannelFrame.SOURCE_REPLAYED, stamp)
        self._sent_s = time.monotonic()
        if self._settings.lossless:
            self._awaited = frame, stamp

    def _run_clock(self) -> None:
        if self._sent_s == math.inf:
            return
        if not self._paused:
            left_s = (self._due_s - time.monotonic()) * self._settings.rate
            self._clock_s = max(self._clock_s, self._next_clock_s - max(left_s, 1e-4))
        self._clock.publish(Clock(clock=_stamp(self._clock_s)))

    def _publish_status(self) -> None:
        duration_s, paused = self._head.duration_s, self._paused or self._ended
        self._status.publish(
            PlaybackStatus(time_s=self._time_s, duration_s=duration_s, paused=paused)
        )


def _stamp(time_s: float) -> Time:
    return Time(sec=math.floor(time_s), nanosec=min(round(time_s % 1 * 1e9), 999_999_999))
