"""The `viewer` node: topics to the web page, and its buttons to the guard."""

from concurrent.futures import Future

from pydantic import Field
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from us_dnn_msgs.msg import ImageInfo, ServoStatus, TargetArray

from us_dnn_node.nodes.base import BaseNode
from us_dnn_node.nodes.conversions import read_grid, read_image, source_name
from us_dnn_node.nodes.matching import listen_together
from us_dnn_node.settings import Settings
from us_dnn_node.viewer.server import COMMANDS, Reply, ViewerServer
from us_dnn_node.viewer.view import Marker, Picture


class ViewerSettings(Settings):
    """The `viewer` node's parameters."""

    port: int = Field(
        default=8765,
        ge=0,
        le=65535,
        description="port on 127.0.0.1; if it is taken, a free one is used",
    )


class ViewerNode(BaseNode[ViewerSettings]):
    """Prints the page's address when it starts."""

    def __init__(self) -> None:
        super().__init__("viewer", ViewerSettings)
        self._guard = {name: self.create_client(Trigger, f"servo/{name}") for name in COMMANDS}
        self._server = ViewerServer(self.settings.port, self._ask_guard)
        self._view = self._server.view
        topics = {"us/image": Image, "us/mask": Image, "us/image_info": ImageInfo}
        listen_together(self, topics, self._on_picture)
        self.listen(TargetArray, "us/targets", self._on_targets)
        self.listen(ServoStatus, "servo/status", self._on_status)
        print(f"Viewer: {self._server.url}", flush=True)

    def _on_picture(self, image: Image, mask: Image, info: ImageInfo) -> None:
        grid = read_grid(info)
        pixels = read_image(image, grid), read_image(mask, grid)
        self._view.show_picture(Picture(*pixels, grid, source_name(info.source)))
        self.counts["pictures"] += 1

    def _on_targets(self, message: TargetArray) -> None:
        self._view.show_markers(
            [
                Marker(t.id, t.centroid.x, t.centroid.z, t.area_m2, t.selected)
                for t in message.targets
            ]
        )

    def _on_status(self, message: ServoStatus) -> None:
        self._view.show_status(message.state, message.reason)

    def _ask_guard(self, command: str) -> "Future[Reply]":
        """Call a service. This runs on the server's thread; the answer comes on the executor's."""
        reply: Future[Reply] = Future()
        reply.set_running_or_notify_cancel()
        self._guard[command].call_async(Trigger.Request()).add_done_callback(
            lambda call: reply.set_result(Reply(call.result().success, call.result().message))
        )
        return reply

    def close(self) -> None:
        """Close the pages' connections."""
        self._server.close()
