"""Receiving what a replay says about its frames."""

from collections import deque
from typing import Any

from builtin_interfaces.msg import Time
from std_msgs.msg import String
from us_dnn_msgs.msg import ImageInfo

from us_dnn_node.nodes.common.base import BaseNode, take_waiting
from us_dnn_node.recordings.messages import REPLAYED, nanoseconds
from us_dnn_node.recordings.replay.frame_note import NOTES, FrameNote, LiveTarget

# A slow model's result comes about a second after its frame, and the notes of later ones.
_NOTES_KEPT = 200


class Notes:
    """Keeps the newest notes. Outside a replay there are none, and it costs nothing."""

    def __init__(self, node: BaseNode[Any]) -> None:
        self._notes = deque[FrameNote](maxlen=_NOTES_KEPT)
        self._subscription = node.listen(
            String, NOTES, self._on_note, depth=_NOTES_KEPT, reliable=True
        )

    def about(self, stamp: Time) -> FrameNote | None:
        """Return the note on the frame with this stamp."""
        # A note is sent before its frame, but the executor may serve the frame's results first.
        for message, _ in take_waiting(self._subscription):
            self._on_note(message)
        wanted_ns = nanoseconds(stamp)
        return next((note for note in reversed(self._notes) if note.stamp_ns == wanted_ns), None)

    def live_targets(self, info: ImageInfo) -> list[LiveTarget] | None:
        """Return the targets that the recorded run had, if these images are of a replayed frame."""
        note = self.about(info.header.stamp) if info.source == REPLAYED else None
        return note.targets if note else None

    def _on_note(self, message: String) -> None:
        self._notes.append(FrameNote.read(message.data))
