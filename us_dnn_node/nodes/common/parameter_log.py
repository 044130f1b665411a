"""Following the parameters of the nodes in one namespace."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import Parameter, ParameterEvent
from rcl_interfaces.srv import GetParameters, ListParameters

from us_dnn_node.launching.pipelines import NODES
from us_dnn_node.nodes.common.base import BaseNode, take_waiting

_POLL_S = 0.5  # Long enough for a node that has been found to find this one.
_EVENTS_QUEUED = 1000  # A starting pipeline sends an event for every parameter of every node.


class ParameterLog:
    """Calls back with one event of all a node's parameters, and with one for each change."""

    def __init__(self, node: BaseNode[Any], callback: Callable[[ParameterEvent], None]) -> None:
        self._node, self._callback = node, callback
        prefix = node.get_namespace().rstrip("/")
        self._clients = {
            f"{prefix}/{name}": (
                node.create_client(ListParameters, f"{name}/list_parameters"),
                node.create_client(GetParameters, f"{name}/get_parameters"),
            )
            for name in NODES
            if name != node.get_name()
        }
        self._ready: set[str] = set()
        self._asked: dict[str, Any] = {}
        self._events = node.listen(
            ParameterEvent, "/parameter_events", self._on_event, depth=_EVENTS_QUEUED, reliable=True
        )
        node.every(_POLL_S, self._poll)

    def finish(self) -> None:
        """Call back with the changes that the stopped executor has left waiting."""
        for event, _ in take_waiting(self._events):
            self._on_event(event)

    def _on_event(self, event: ParameterEvent) -> None:
        if event.node in self._clients and event.changed_parameters:
            self._callback(event)

    def _poll(self) -> None:
        # A node that is asked before it has discovered this one blocks while it waits to answer.
        before = self._ready
        self._ready = {
            name for name, pair in self._clients.items() if all(c.service_is_ready() for c in pair)
        }
        self._asked = {name: asked for name, asked in self._asked.items() if name in self._ready}
        for name in (self._ready & before) - self._asked.keys():
            self._asked[name] = self._node.executor.create_task(self._ask, name)

    async def _ask(self, name: str) -> None:
        lister, getter = self._clients[name]
        names = (await lister.call_async(ListParameters.Request())).result.names
        values = (await getter.call_async(GetParameters.Request(names=names))).values
        parameters = [Parameter(name=n, value=v) for n, v in zip(names, values, strict=False)]
        stamp = self._node.get_clock().now().to_msg()
        self._callback(ParameterEvent(stamp=stamp, node=name, new_parameters=parameters))
