"""Receiving the messages of one frame together."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from us_dnn_node.nodes.common.base import BaseNode

_STAMPS_KEPT = 8


def listen_together(
    node: BaseNode[Any], topics: Mapping[str, type], callback: Callable[..., None]
) -> None:
    """Call back with one message per topic, in the topics' order, once all share a stamp."""
    waiting: dict[tuple[int, int], dict[str, Any]] = {}

    def arrive(topic: str, message: Any) -> None:
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        group = waiting.setdefault(stamp, {})
        group[topic] = message
        if len(group) == len(topics):
            del waiting[stamp]
            callback(*(group[name] for name in topics))
        elif len(waiting) > _STAMPS_KEPT:
            del waiting[next(iter(waiting))]

    for topic, kind in topics.items():
        node.listen(kind, topic, partial(arrive, topic), depth=2)
