"""Each node announces that it runs and how it ends, so that a bag can tell how a run ended."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from std_msgs.msg import String

from us_dnn_node.recordings.node_notes import (
    AHEAD_S,
    FAILED,
    FINISHED,
    NODES_TOPIC,
    RUNNING,
    STOPPED,
    node_note,
)

# A launcher stops the other nodes only once this process has gone. Staying this long lets the
# last note arrive, and shows a node that was stopped alone as clearly the first to end.
_LINGER_S = 1.2 * AHEAD_S


class Presence:
    """Publishes on `run/nodes` while a recorder listens."""

    def __init__(self, node: Any) -> None:
        self._name, self._publisher = node.get_name(), node.offer(String, NODES_TOPIC)
        self._leaves_s = 0.0

    def say(self, state: str = RUNNING, detail: str = "") -> None:
        """Publish the node's state."""
        if self._publisher.get_subscription_count():
            self._publisher.publish(String(data=node_note(self._name, state, detail)))
            self._leaves_s = time.monotonic() + _LINGER_S

    @contextmanager
    def announcing_the_end(self) -> Iterator[None]:
        """Say how the block ended, which is how the node did."""
        try:
            yield
        except SystemExit:
            self.say(FINISHED)
            raise
        except Exception as error:
            self.say(FAILED, str(error) or type(error).__name__)
            raise
        self.say(STOPPED)

    def linger(self) -> None:
        """Wait until the last note has reached the recorder, if there is one."""
        time.sleep(max(self._leaves_s - time.monotonic(), 0))
