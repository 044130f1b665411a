"""The `servo` node: masks to targets, and a velocity request for the guard."""

import math
import time

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped
from sensor_msgs.msg import Image
from us_dnn_msgs.msg import ChannelFrame, ImageInfo, ServoStatus, TargetArray
from us_dnn_msgs.srv import SelectTarget

from us_dnn_node.calibration.mount_file import load_mount
from us_dnn_node.imaging.blobs import find_blobs
from us_dnn_node.nodes.common import conversions
from us_dnn_node.nodes.common.base import BaseNode, listen_together
from us_dnn_node.nodes.common.replay_notes import Notes
from us_dnn_node.nodes.servo.rviz import Rviz
from us_dnn_node.recordings.messages import (
    BASE_FRAME,
    read_grid,
    read_image,
    read_outline,
    read_pose,
    read_regions,
    seconds,
)
from us_dnn_node.recordings.replay.live_targets import LiveTargets
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings

_LEAST_GAP_S = 0.008  # A robot may report its pose 500 times a second.
_REPLAYED_FRAME_S = 1 / 30  # The tissue's time between replayed frames, however they are played.
_WILD_STAMP_S = 1.0  # A pose that is stamped further from now must not displace the known ones.


class ServoNode(BaseNode[ServoSettings]):
    """Tracks the targets in the masks, and answers each pose with a request."""

    def __init__(self) -> None:
        super().__init__("servo", ServoSettings, set(ServoSettings.model_fields) - {"calibration"})
        path = self.settings.calibration
        self._servo = Servo(self.settings, load_mount(path) if path else None)
        self._rviz, self._base_frame = Rviz(self), BASE_FRAME
        self._notes, self._as_live = Notes(self), LiveTargets()
        self._answered_s, self._replayed_s = -math.inf, 0.0
        self._last_info, self._request = ImageInfo(), TwistStamped()
        self._targets = self.offer(TargetArray, "us/targets")
        self._requests = self.offer(TwistStamped, "servo/request")
        listen_together(self, {"us/mask": Image, "us/image_info": ImageInfo}, self._on_mask)
        self.listen(PoseStamped, "robot/pose", self._on_pose)
        self.listen(ServoStatus, "servo/status", self._on_status)
        self.create_service(SelectTarget, "servo/select_target", self._on_select)

    def _on_pose(self, message: PoseStamped) -> None:
        if (arrived_s := time.monotonic()) - self._answered_s < _LEAST_GAP_S:
            return
        pose = self._servo.mount.probe_pose(read_pose(message))
        stamp_s, now = seconds(message.header.stamp), self.get_clock().now().to_msg()
        if abs(stamp_s - seconds(now)) < _WILD_STAMP_S:
            self._servo.poses.add(stamp_s, pose)
        self._answered_s, self._base_frame = arrived_s, message.header.frame_id
        twist = self._servo.twist(seconds(now))
        self._requests.publish(conversions.twist_message(twist, now, reused=self._request))
        self._rviz.show_pose(pose, message.header)

    def _on_status(self, message: ServoStatus) -> None:
        self._servo.on_status(message.state, message.mode, message.cause)

    def _on_select(
        self, request: SelectTarget.Request, response: SelectTarget.Response
    ) -> SelectTarget.Response:
        obstacle = self._as_live.select(request.id, self._servo.tracker.select)
        response.success, response.message = obstacle is None, obstacle or "selected"
        return response

    def _on_mask(self, mask: Image, info: ImageInfo) -> None:
        grid = read_grid(info)
        blobs = find_blobs(read_image(mask, grid), grid, read_outline(info), read_regions(info))
        tracks = self._servo.see(blobs, self._note_frame(info))
        fields = self._servo.tracker.fields
        targets = [conversions.target_message(track.blob, **fields(track)) for track in tracks]
        message = TargetArray(
            header=mask.header,
            source=info.source,
            targets=targets,
            frozen=info.frozen,
            unfit_to_steer=info.unfit_to_steer,
        )
        self._as_live.relabel(message.targets, self._notes.live_targets(info))
        self._targets.publish(message)
        self._rviz.show_targets(message, self._servo.frame_pose, self._base_frame)
        self.counts["masks"] += 1

    def _note_frame(self, info: ImageInfo) -> float:
        """Tell the tracker of a break in the frames, and return this frame's time in the tissue."""
        last, self._last_info = self._last_info, info
        is_replayed = info.source == ChannelFrame.SOURCE_REPLAYED
        # A recording has looped, the scanner has restarted or thawed, or the model has changed.
        is_thawed = last.frozen and not info.frozen and not is_replayed
        if info.counter < last.counter or is_thawed or info.model != last.model:
            self._servo.tracker.restart()
        if not is_replayed:
            return seconds(info.header.stamp)
        self._replayed_s += max(info.counter - last.counter, 1) * _REPLAYED_FRAME_S
        return self._replayed_s

    def settings_changed(self) -> None:
        """Steer by the new gains."""
        self._servo.settings = self.settings

    def close(self) -> None:
        """Withdraw the request."""
        self._requests.publish(
            conversions.twist_message(np.zeros(6), self.get_clock().now().to_msg())
        )
