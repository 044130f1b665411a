"""The topics that the page shows."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import TwistStamped, WrenchStamped
from sensor_msgs.msg import Image
from std_msgs.msg import String
from us_dnn_msgs.msg import ImageInfo, PlaybackStatus, ServoStatus, TargetArray
from visualization_msgs.msg import MarkerArray

from us_dnn_node.nodes.common.base import BaseNode, listen_together
from us_dnn_node.nodes.common.replay_notes import Notes
from us_dnn_node.recordings.messages import (
    read_contact,
    read_grid,
    read_image,
    read_outline,
    read_twist,
    seconds,
    source_name,
)
from us_dnn_node.recordings.node_notes import read_model_note
from us_dnn_node.viewer.view import Marker, Picture, View

_REPORT_LASTS_S = 2.5  # Diagnostics come once a second, and one may be lost.
_FORCE_LASTS_S = 0.5  # A reading that a busy computer delays should not blink.
_STEADY_LASTS_S = 1.0  # For what decides which controls are on show.
_STATUS = ("state", "reason", "armed", "mode", "cause", "next_step", "next_service")
_TARGET = ("area_m2", "selected", "cut", "kind", "confidence", "diameter_m")
_IMAGES = ("us/bmode", "us/image", "us/mask")


class Feed:
    """Writes to a `View`. While it is off, the `dnn` node does not even send its images."""

    def __init__(self, node: BaseNode[Any], view: View, on_news: Callable[[], None]) -> None:
        """`on_news` is called when a picture or its targets have come."""
        self._node, self._view, self._on_news = node, view, on_news
        self._subscriptions: set[Any] = set()
        self._notes: Notes | None = None
        self._image_traits: dict[str, dict[str, bool]] = {}
        """What the image of each model shows, as the dnn node has announced."""
        node.listen(String, "us/model", self._on_model, latched=True)

    def switch(self, *, on: bool) -> None:
        """Subscribe, or unsubscribe."""
        node = self._node
        if on and not self._subscriptions:
            others = set(node.subscriptions)
            self._subscribe()
            self._subscriptions = set(node.subscriptions) - others
        elif self._subscriptions and not on:
            while self._subscriptions:
                node.destroy_subscription(self._subscriptions.pop())
            self._view.forget_pictures()

    def _subscribe(self) -> None:
        node = self._node
        node.listen(ServoStatus, "servo/status", self._on_status)
        self._notes = Notes(node)
        topics = dict.fromkeys(_IMAGES, Image) | {"us/image_info": ImageInfo}
        node.listen(TargetArray, "us/targets", self._on_targets, depth=5)
        listen_together(node, topics, self._on_picture)
        node.listen(TwistStamped, "servo/twist", self._on_twist)
        node.listen(WrenchStamped, "probe/wrench", self._on_wrench)
        node.listen(PlaybackStatus, "replay/status", self._on_replay)
        node.listen(MarkerArray, "sim/scene", self._on_scene)
        node.listen(DiagnosticArray, "/diagnostics", self._on_diagnostics, depth=10)

    def _on_model(self, message: String) -> None:
        model, note = read_model_note(message.data).name, json.loads(message.data)
        traits = ("paints_mask", "shows_echogenicity")
        self._image_traits[model] = {name: bool(note.get(name)) for name in traits}

    def _on_picture(self, bmode: Image, image: Image, mask: Image, info: ImageInfo) -> None:
        grid, stamp_s = read_grid(info), seconds(info.header.stamp)
        picture = Picture(
            read_image(bmode, grid),
            read_image(image, grid),
            read_image(mask, grid),
            grid,
            source_name(info.source),
            stamp_s,
            latency_s=self._node.now_s() - stamp_s,
            repeats=info.frozen,
            model=info.model,
            unfit_to_steer=info.unfit_to_steer,
            note=self._notes.about(info.header.stamp) if self._notes else None,
            header=info.header,
            wave_count=info.wave_count,
            sector_m=read_outline(info),
            contact=read_contact(info),
            **self._image_traits.get(info.model, {}),
        )
        self._node.counts["pictures"] += 1
        self._view.show_picture(picture)
        self._on_news()

    def _on_targets(self, message: TargetArray) -> None:
        markers = [
            Marker(each.id, each.centroid.x, each.centroid.z, **_fields(each, *_TARGET))
            for each in message.targets
        ]
        self._view.show_markers(markers, seconds(message.header.stamp))
        self._on_news()

    def _on_status(self, message: ServoStatus) -> None:
        self._view.show("status", _fields(message, *_STATUS), _STEADY_LASTS_S)

    def _on_twist(self, message: TwistStamped) -> None:
        self._view.show("twist", read_twist(message).tolist())

    def _on_wrench(self, message: WrenchStamped) -> None:
        self._view.show("force_n", -message.wrench.force.z, _FORCE_LASTS_S)

    def _on_replay(self, message: PlaybackStatus) -> None:
        place = _fields(message, "time_s", "duration_s", "paused")
        self._view.show("replay", place, _STEADY_LASTS_S)

    def _on_scene(self, message: MarkerArray) -> None:
        parts = [
            {
                "kind": part.ns,
                "centre_m": _fields(part.pose.position, *"xyz"),
                "size_m": _fields(part.scale, *"xyz"),
                "turn": _fields(part.pose.orientation, *"xyzw"),
            }
            for part in message.markers
        ]
        self._view.show("scene", parts, _STEADY_LASTS_S)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            namespace, _, name = status.name.rpartition("/")
            if namespace != self._node.get_namespace().rstrip("/"):
                continue
            if name in ("driver", "dnn", "recorder"):
                words = status.message.removeprefix("us/channel_frames: ")
                report = {
                    "problem": status.level == DiagnosticStatus.ERROR and words,
                    "warning": status.level == DiagnosticStatus.WARN and words,
                }
                for pair in status.values:
                    with suppress(ValueError):
                        report[pair.key] = float(pair.value)
                self._view.show(name, report, _REPORT_LASTS_S)


def _fields(message: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(message, name) for name in names}
