"""The `viewer` node: topics to the supervisor's page, and its controls to the other nodes."""

import math
import time
from array import array
from pathlib import Path

from pydantic import Field
from sensor_msgs.msg import Image

from us_dnn_node.analysis import wording
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.viewer.controls import Controls
from us_dnn_node.nodes.viewer.feed import Feed
from us_dnn_node.settings import Settings
from us_dnn_node.viewer.overlay import draw_overlay
from us_dnn_node.viewer.server import LOOPBACK, ViewerServer
from us_dnn_node.viewer.view import Picture, View

_POLL_S = 0.25  # A page that opens gets its first picture this soon.
_LINGER_S = 3.0  # The subscriptions outlast the reloading of a page.
_OVERLAY_GAP_S = 0.06  # Every second frame is enough for a person to watch.
_REPEAT_GAP_S = 1.0  # Time for the dnn node to learn of the new subscriptions, and to answer.


class ViewerSettings(Settings):
    """The `viewer` node's parameters."""

    port: int = Field(
        default=8765, ge=0, le=65535, description="if it is taken, a free one is used"
    )
    host: str = Field(
        default=LOOPBACK,
        min_length=1,
        description="the IPv4 address to listen on; on any other, traffic is not encrypted",
    )
    recordings: str = Field(
        default="~/us-dnn-recordings",
        min_length=1,
        description="the folder in which Record makes a new bag each time",
    )


class ViewerNode(BaseNode[ViewerSettings]):
    """Prints the page's address when it starts. It subscribes only while someone is looking."""

    def __init__(self) -> None:
        super().__init__("viewer", ViewerSettings)
        self._view = View()
        self._feed = Feed(self, self._view, self._draw_overlay)
        self._controls = Controls(self, self._view)
        self._overlays, self._overlaid_s = self.offer(Image, "us/overlay"), 0.0
        self._server = ViewerServer(
            self._view, self._controls, port=self.settings.port, host=self.settings.host
        )
        self._overlaid: Picture | None = None
        self._repeated_s = -math.inf
        self.every(_POLL_S, self._poll)
        print(f"Viewer: {self._server.url}", flush=True)

    def _poll(self) -> None:
        watched = time.monotonic() - self._server.watched_s < _LINGER_S
        paused = (self._view.fact("replay") or {}).get("paused")  # Its picture is not sent again.
        self._feed.switch(on=bool(watched or paused or self._overlays.get_subscription_count()))
        if watched and self._view.picture is None:
            self._show_paused_frame()

    def _show_paused_frame(self) -> None:
        """Get a picture for a page that was opened while a replay was paused."""
        if time.monotonic() - self._repeated_s > _REPEAT_GAP_S:
            self._repeated_s = time.monotonic()
            self._controls.repeat_paused_frame()

    def _draw_overlay(self) -> None:
        now_s, picture = time.monotonic(), self._view.picture
        if picture is None or picture is self._overlaid:
            return
        if now_s - self._overlaid_s > _OVERLAY_GAP_S and self._overlays.get_subscription_count():
            self._overlaid, self._overlaid_s = picture, now_s
            state = (self._view.fact("status") or {}).get("state", "no word from the guard")
            waves = wording.waves_in_words(picture.wave_count)
            caption = f"{picture.source}, {waves}, {Path(picture.model).name}, {state}"
            rgb = draw_overlay(picture, self._view.markers(picture), caption)
            (height, width, _), data = rgb.shape, array("B", rgb.tobytes())
            shape = {"height": height, "width": width, "step": 3 * width}
            self._overlays.publish(
                Image(header=picture.header, encoding="rgb8", data=data, **shape)
            )

    def close(self) -> None:
        """Close the pages' connections, and finish any recording."""
        self._server.close()
        self._controls.recording.close()
