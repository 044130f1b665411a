"""An executor that spends little time on each message and timer tick."""

from contextlib import suppress
from typing import Any, NamedTuple

from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription
from rclpy.timer import Timer

_WARNINGS_PERIOD_S = 1.0  # The middleware's warnings, as of a mismatched QoS, can wait this long.


class _Ready(NamedTuple):
    """What woke the executor."""

    subscriptions: list[Any]
    guard_conditions: list[Any]
    timers: list[Any]
    has_other_work: bool


class LightExecutor(SingleThreadedExecutor):  # type: ignore[misc]
    """Calls one node's subscriptions, guard conditions and timers, and leaves the rest to rclpy.

    rclpy's executor wraps each callback in a task, and builds two wait sets for it. In a control
    loop, that costs more than the callbacks do. Only the executor's own thread may destroy the
    node's subscriptions, timers, clients and services.
    """

    def __init__(self, node: Any) -> None:
        super().__init__(context=node.context)
        self.add_node(node)
        self._node = node
        self._wait_sets: dict[tuple[int, ...], Any] = {}
        node.every(_WARNINGS_PERIOD_S, self.wake)

    def run_ready(self) -> None:
        """Wait until there is work, and do it. Messages go first, so a tick has fresh inputs."""
        ready = self._wait()
        for subscription in ready.subscriptions:
            if message_and_notes := _take(subscription):
                subscription.callback(message_and_notes[0])
        for guard_condition in ready.guard_conditions:
            guard_condition.callback()
        for timer in ready.timers:
            if _begin_next_period(timer):
                timer.callback()
        if ready.has_other_work:
            self._run_other_work()

    def can_execute(self, entity: Any) -> bool:
        """Keep rclpy from what `run_ready` calls directly."""
        is_direct = isinstance(entity, Subscription | GuardCondition | Timer)
        return not is_direct and super().can_execute(entity)

    def _run_other_work(self) -> None:
        """Have rclpy run all that is ready, such as services, answers to calls and tasks."""
        with suppress(TimeoutException):
            while True:
                task, *_ = self.wait_for_ready_callbacks(timeout_sec=0)
                task()
                task.result()  # This raises what the callback raised.
                if task.done():
                    self.wake()  # It may have left work for another round.

    def _wait(self) -> _Ready:
        node = self._node
        entities = {  # In the order in which a wait set takes their numbers.
            "subscription": list(filter(super().can_execute, node.subscriptions)),
            "guard_condition": [self._guard, *node.guards],
            "timer": list(node.timers),
            "client": list(node.clients),
            "service": list(node.services),
        }
        sizes = tuple(map(len, entities.values()))
        if sizes not in self._wait_sets:
            arguments: list[Any] = [*sizes, 0, node.context.handle]  # It waits for no QoS events.
            self._wait_sets[sizes] = rclpy_implementation.WaitSet(*arguments)
        wait_set = self._wait_sets[sizes]
        wait_set.clear_entities()
        for kind, own in entities.items():
            add = getattr(wait_set, f"add_{kind}")
            for entity in own:
                add(entity.handle)

        wait_set.wait(-1)

        def ready(kind: str) -> list[Any]:
            pointers = wait_set.get_ready_entities(kind)
            return pointers and [each for each in entities[kind] if each.handle.pointer in pointers]

        guard_conditions = ready("guard_condition")
        return _Ready(
            ready("subscription"),
            [each for each in guard_conditions if each is not self._guard],
            ready("timer"),
            bool(self._guard in guard_conditions or ready("client") or ready("service")),
        )


def _take(subscription: Any) -> Any:
    """Return the next message, unless an earlier callback has destroyed the subscription."""
    with suppress(InvalidHandle), subscription.handle:
        return subscription.handle.take_message(subscription.msg_type, subscription.raw)
    return None


def _begin_next_period(timer: Any) -> bool:
    """Return whether a timer is still due, as an earlier callback may have reset or ended it."""
    with suppress(InvalidHandle), timer.handle:
        if timer.handle.is_timer_ready():
            timer.handle.call_timer()
            return True
    return False
