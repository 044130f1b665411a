"""The page's buttons, as service calls."""

import asyncio
import math
from concurrent.futures import Future
from typing import Any

from geometry_msgs.msg import Vector3
from rcl_interfaces.msg import ParameterEvent
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger
from us_dnn_msgs.srv import Seek, SelectTarget

from us_dnn_node.errors import InputError
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.common.parameter_log import ParameterLog
from us_dnn_node.nodes.viewer.recording import Recording
from us_dnn_node.nodes.viewer.signals import Signals
from us_dnn_node.resources import MODELS
from us_dnn_node.viewer.lease import STARTING_ACTIONS, Message
from us_dnn_node.viewer.view import View

_GUARD_ACTIONS = ("stop", "disarm", "zero_force", *STARTING_ACTIONS)
_REPLAY_ACTIONS = ("pause", "resume", "step", "step_back", "repeat")
_SERVICES = {
    **{name: (Trigger, f"servo/{name}", "guard") for name in _GUARD_ACTIONS},
    **{name: (Trigger, f"replay/{name}", "driver") for name in _REPLAY_ACTIONS},
    "select": (SelectTarget, "servo/select_target", "servo"),
    "seek": (Seek, "replay/seek", "driver"),
    "model": (SetParameters, "dnn/set_parameters", "dnn"),
}
"""Each action's type of service, its name, and the node that answers."""
_LIMITS = ("contact_force_n", "max_axial_force_n", "hold_to_run", "source", "rehearsal")
_ANSWER_S = 1.0  # A working node answers in milliseconds.
_LOADING_S = 60.0  # A new model may have kernels to compile.
_NUDGE_M = 6e-3  # Enough to see the probe follow, with the target still in view.


class Controls:
    """The `Robot` behind the page. It is called on the server's thread."""

    def __init__(self, node: BaseNode[Any], view: View) -> None:
        self._view, self._stops = view, 0
        self._clients = {
            action: node.create_client(kind, name) for action, (kind, name, _) in _SERVICES.items()
        }
        self._nudges = node.offer(Vector3, "sim/nudge")
        self._models: list[str] = []
        self._limits: dict[str, Any] = {}
        self._signals, self.recording = Signals(node, view), Recording(node, view)
        ParameterLog(node, self._on_parameters)

    def signal(self, *, hold: bool, jog: tuple[float, ...] | None) -> None:
        """Pass on one sign of life from the page in control, and what it holds down."""
        self._signals.send(hold=hold, jog=jog)

    def release(self) -> None:
        """Let go of all that the page in control held."""
        self._signals.release()

    async def do(self, message: Message) -> None:
        """Carry out an action, or raise an `InputError` that says why not."""
        match message.action:
            case "nudge":
                self._nudges.publish(Vector3(x=message.side * _NUDGE_M))
            case "record":
                await asyncio.wrap_future(self.recording.start())
            case "finish":
                self.recording.finish()
            case "model":
                await self._switch(message.model)
            case "select":
                _check(await self._call("select", id=message.target))
                self.repeat_paused_frame()  # The selection shows only on the next frame.
            case "seek":
                _check(await self._call("seek", time_s=message.time_s))
            case action:
                _check(await self._call(action))

    def repeat_paused_frame(self) -> None:
        """Have a paused replay send its frame again."""
        if (self._view.fact("replay") or {}).get("paused"):
            self._clients["repeat"].call_async(Trigger.Request())

    async def _switch(self, model: str) -> None:
        if model not in self._models:
            raise InputError("that is neither a shipped model nor one that has been in use")
        is_real = self._limits.get("source") != "simulated" or self._limits.get("rehearsal")
        if is_real and (self._view.fact("status") or {}).get("armed"):
            raise InputError("the robot is armed; disarm it first")
        parameters = [Parameter("model", value=model).to_parameter_msg()]
        (result,) = (await self._call("model", _LOADING_S, parameters=parameters)).results
        if not result.successful:
            raise InputError(result.reason)

    async def _call(self, action: str, wait_s: float = _ANSWER_S, **fields: Any) -> Any:
        client, silence = self._clients[action], f"the {_SERVICES[action][2]} node did not answer"
        if action != "stop" and not client.service_is_ready():
            raise InputError(silence)
        self._stops += action == "stop"
        stops, answer = self._stops, Future[Any]()

        def on_answer(call: Any) -> None:
            if in_time := answer.set_running_or_notify_cancel():
                answer.set_result(call.result())
            # A guard that stalled may act on a request that was since given up, or overruled.
            if action in STARTING_ACTIONS and not (in_time and stops == self._stops):
                self._clients["stop"].call_async(Trigger.Request())

        client.call_async(client.srv_type.Request(**fields)).add_done_callback(on_answer)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(answer), wait_s)
        except asyncio.TimeoutError:
            raise InputError(silence) from None

    def _on_parameters(self, event: ParameterEvent) -> None:
        values = {
            each.name: Parameter.from_parameter_msg(each).value
            for each in [*event.new_parameters, *event.changed_parameters]
        }
        if event.node.endswith("/guard"):
            self._limits = self._limits | {name: values[name] for name in _LIMITS if name in values}
            self._view.show("limits", self._limits, math.inf)
        elif event.node.endswith("/dnn") and "model" in values:
            self._models = list(dict.fromkeys([*MODELS, *self._models, values["model"]]))
            self._view.show("model", {"name": values["model"], "all": self._models}, math.inf)
        elif event.node.endswith("/driver") and "source" in values:
            origin = {name: values.get(name) for name in ("source", "scenario", "path")}
            self._view.show("origin", origin, math.inf)


def _check(response: Any) -> None:
    if not response.success:
        raise InputError(response.message)
