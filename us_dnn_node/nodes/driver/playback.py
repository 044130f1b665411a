"""The driver's frames from a recording. Nothing else in a bag is published again."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from us_dnn_msgs.msg import ChannelFrame, ImageInfo, PlaybackStatus
from us_dnn_msgs.srv import Seek

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.driver.frame_outlet import FrameOutlet
from us_dnn_node.nodes.driver.replay_model import ReplayModel
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.messages import nanoseconds, stamp_fields
from us_dnn_node.recordings.replay.frame_note import NOTES, FrameNote
from us_dnn_node.recordings.replay.player import Cue, Player

_MATCHING_S = 0.5  # A subscriber may learn of this node later than this node learns of it.
_PATIENCE_S = 10.0  # By then, any node of the pipeline that will start has done so.
_RESEND_S = 5.0  # Longer than the slowest model takes for a frame.
_LINGER_S = 1.0  # For the last frame to pass through the other nodes.
_IDLE_S = 0.05  # How soon a replay notices that what it waits for has happened.
_SOONEST_S = 1e-4  # A timer needs a period above zero.
_STATUS_S = 0.1  # The console's slider then moves smoothly.
_CLOCK_S = 0.01  # As often as the control nodes tick.


class Playback:
    """Sends a `Player`'s frames at their times, starting when someone listens."""

    def __init__(self, node: BaseNode[Any], outlet: FrameOutlet) -> None:
        self._node, self._outlet = node, outlet
        self._settings = settings = node.settings
        self._player = player = Player(settings)
        if player.recording.cut_short:
            node.get_logger().warning(player.recording.CUT_SHORT_NOTE)
        for loss in player.recording.losses:
            node.reject(loss)
        self._began_s = time.monotonic()
        self._heard_s = self._start_s = self._sent_s = math.inf
        self._due_s = self._clock_s = self._next_clock_s = 0.0
        self._unanswered: tuple[Frame, Time] | None = None
        """In a lossless replay, the frame that the dnn node has not yet answered."""

        self._notes = node.offer(String, NOTES)
        self._status = node.offer(PlaybackStatus, "replay/status")
        for action in (player.pause, player.resume, player.step, player.step_back, player.repeat):
            node.create_service(Trigger, f"replay/{action.__name__}", partial(self._obey, action))
        node.create_service(Seek, "replay/seek", self._on_seek)
        if settings.lossless:
            node.listen(ImageInfo, "us/image_info", self._on_info, reliable=True)
            node.listen(Header, "us/refusals", self._on_refusal, reliable=True)
        # It subscribes last, so once it has heard dnn, that node has discovered all of the above.
        self._model = ReplayModel(node, player.run, player.recording.path, player.repeat)
        if settings.clock:
            self._clock = node.offer(Clock, "/clock")
            node.every(_CLOCK_S, self._run_clock)
        node.every(_STATUS_S, self._publish_status)
        self._timer = node.every(_IDLE_S, self._tick)

    def _obey(self, action: Callable[[], None], _request: Any, response: Any) -> Any:
        try:
            action()
        except InputError as error:
            response.message = str(error)
        else:
            response.success = True
            self._tick()
            self._publish_status()
        return response

    def _on_seek(self, request: Seek.Request, response: Seek.Response) -> Any:
        def seek() -> None:
            self._player.seek(request.time_s)
            self._due_s = 0.0

        return self._obey(seek, request, response)

    def _on_info(self, info: ImageInfo) -> None:
        self._on_answer(info.header)

    def _on_refusal(self, header: Header) -> None:
        self._node.reject("the dnn node refused a frame")
        self._on_answer(header)

    def _on_answer(self, header: Header) -> None:
        if self._unanswered and header.stamp == self._unanswered[1]:
            self._unanswered = None
            self._tick()

    def _tick(self) -> None:
        """Do what is due, and set the timer for the next frame, or for another look."""
        now_s, wait_s = time.monotonic(), _IDLE_S
        if now_s < self._start_s:
            is_heard = self._is_heard(now_s)
            self._start_s = min(self._start_s, now_s + _MATCHING_S) if is_heard else math.inf
        elif self._unanswered:
            self._resend_if_overdue(now_s, *self._unanswered)
        elif self._player.ended:
            self._exit_if_asked(now_s)
        else:
            wait_s = self._play_if_due(now_s)
        self._timer.timer_period_ns = round(1e9 * min(max(wait_s, _SOONEST_S), _IDLE_S))
        self._timer.reset()

    def _is_heard(self, now_s: float) -> bool:
        """Return whether the nodes that should get the first frame are listening."""
        if self._settings.lossless and not (self._model.in_use and self._dnn_takes_frames()):
            if now_s - self._began_s > _PATIENCE_S:
                self._node.get_logger().warning("Waiting for the dnn node.", once=True)
            return False
        if listeners := self._outlet.listeners:
            self._heard_s = min(self._heard_s, now_s)
        # A recorder that has failed will never come.
        return bool(listeners >= self._settings.listeners) or now_s - self._heard_s > _PATIENCE_S

    def _dnn_takes_frames(self) -> bool:
        node = self._node
        imagers = node.get_publishers_info_by_topic(node.resolve_topic_name("us/image_info"))
        takers = node.get_subscriptions_info_by_topic(node.resolve_topic_name(FRAMES))
        return bool({end.node_name for end in imagers} & {end.node_name for end in takers})

    def _resend_if_overdue(self, now_s: float, frame: Frame, stamp: Time) -> None:
        if now_s - self._sent_s > _RESEND_S:
            self._node.get_logger().warning("Waiting for the dnn node.", once=True)
            self._outlet.counter -= 1
            self._send(frame, stamp)

    def _exit_if_asked(self, now_s: float) -> None:
        if self._settings.exit_at_end and now_s - self._sent_s > _LINGER_S:
            raise SystemExit(int(self._node.rejected > 0))

    def _play_if_due(self, now_s: float) -> float:
        """Return how long to wait before the next call."""
        player = self._player
        if player.steps or (not player.paused and now_s >= self._due_s):
            if not self._model.is_ready_for(player.next_index()):
                return _IDLE_S
            self._play(player.take(), now_s)
        return _IDLE_S if player.paused else self._due_s - time.monotonic()

    def _play(self, cue: Cue, now_s: float) -> None:
        # The servo node reads from the counter how much time has passed in the tissue.
        if cue.jumps:
            self._outlet.counter = 0
        elif cue.is_repeat:
            self._outlet.counter = max(self._outlet.counter - 1, 0)
        wait_s = cue.gap_s / self._settings.rate  # After a delay, frames do not bunch to catch up.
        self._due_s = (self._due_s if now_s - self._due_s < wait_s else now_s) + wait_s
        self._sent_s = now_s
        now = self._node.get_clock().now().to_msg()
        stamp = self._set_clock(cue) if self._settings.clock else now
        self._notes.publish(String(data=self._note(cue.number, stamp, wait_s).model_dump_json()))
        try:
            self._send(self._player.recording[cue.number], stamp)
        except InputError as error:
            self._node.reject(str(error))
        if self._player.ended:
            self._node.get_logger().info("The recording has ended.")

    def _note(self, index: int, stamp: Time, wait_s: float) -> FrameNote:
        path, run = self._player.recording.path, self._player.run
        return FrameNote(
            stamp_ns=nanoseconds(stamp),
            path=str(path.absolute()).encode(errors="replace").decode(),
            index=index,
            time_s=self._player.time_s,
            wait_s=wait_s,
            recorded_s=run.recorded_s(index) if run else None,
            model=self._model.live(index),
            targets=run.targets(index) if run else None,
        )

    def _send(self, frame: Frame, stamp: Time) -> None:
        self._outlet.send(frame, ChannelFrame.SOURCE_REPLAYED, stamp)
        self._sent_s = time.monotonic()
        if self._settings.lossless:
            self._unanswered = frame, stamp

    def _set_clock(self, cue: Cue) -> Time:
        """Put `/clock` at a frame's recorded stamp, and return that stamp."""
        self._clock_s = cue.stamp_s
        if len(self._player.recording) == 1:  # Time goes on over a still picture.
            self._clock_s += self._outlet.counter * cue.gap_s
        self._next_clock_s = self._clock_s + cue.gap_s
        stamp = Time(**stamp_fields(self._clock_s))
        self._clock.publish(Clock(clock=stamp))
        return stamp

    def _run_clock(self) -> None:
        """Advance `/clock` towards the next frame's stamp, but never reach it."""
        if self._sent_s == math.inf:
            return
        if not self._player.paused:
            left_s = (self._due_s - time.monotonic()) * self._settings.rate
            self._clock_s = max(self._clock_s, self._next_clock_s - max(left_s, _SOONEST_S))
        self._clock.publish(Clock(clock=Time(**stamp_fields(self._clock_s))))

    def _publish_status(self) -> None:
        player = self._player
        paused = player.paused or player.ended
        self._status.publish(
            PlaybackStatus(time_s=player.time_s, duration_s=player.duration_s, paused=paused)
        )
