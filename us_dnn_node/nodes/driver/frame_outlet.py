"""What the driver's sources publish through."""

from typing import Any

from builtin_interfaces.msg import Time
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.common.conversions import frame_message
from us_dnn_node.recordings.messages import PROBE_FRAME


class FrameOutlet:
    """Numbers frames, and publishes them on `us/channel_frames`."""

    def __init__(self, node: BaseNode[Any]) -> None:
        self.counter = self.published = 0
        self._node = node
        self._frames = node.offer(ChannelFrame, "us/channel_frames")

    @property
    def listeners(self) -> int:
        """How many subscribe to the frames."""
        return int(self._frames.get_subscription_count())

    def send(self, frame: Frame, source: int, stamp: Time) -> None:
        """Publish the next frame."""
        header = Header(stamp=stamp, frame_id=PROBE_FRAME)
        self._frames.publish(
            frame_message(frame, header=header, counter=self.counter, source=source)
        )
        self.counter += 1
        self.published += 1
        self._node.counts["frames"] += 1
