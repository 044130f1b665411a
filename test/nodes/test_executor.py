"""The nodes' executor, on a real node in this process."""

import pytest
import rclpy
from harness import wait_for
from std_msgs.msg import String
from std_srvs.srv import Trigger

from us_dnn_node.nodes.common.base import BaseNode, poll
from us_dnn_node.nodes.common.executor import LightExecutor
from us_dnn_node.settings import Settings


@pytest.fixture
def node():
    rclpy.init(args=[])
    node = BaseNode("host", Settings)
    executor = LightExecutor(node)
    yield node
    executor.shutdown()
    node.destroy_node()
    rclpy.shutdown()


def run_until(node, condition):
    return wait_for(lambda: node.executor.run_ready() or condition())


def test_a_tick_sees_the_messages_that_came_during_a_stall(node):
    calls = []
    timer = node.every(0.001, lambda: calls.append("tick"))
    node.listen(String, "note", lambda message: calls.append(message.data), reliable=True)
    node.offer(String, "note").publish(
        String(data="fresh")
    )  # Within a process, it is there at once.
    node.create_guard_condition(lambda: calls.append("triggered")).trigger()
    wait_for(timer.is_ready)
    node.executor.run_ready()
    assert calls == ["fresh", "triggered", "tick"]


def test_a_polled_subscription_keeps_its_newest_message_until_it_is_asked(node):
    heard = []
    subscription = node.listen(String, "note", heard.append, reliable=True, polled=True)
    publisher = node.offer(String, "note")
    for text in ("old", "new"):
        publisher.publish(String(data=text))
    node.executor.run_ready()
    assert not heard
    poll(subscription)
    assert heard == [String(data="new")]


def test_a_callback_may_destroy_what_is_ready_beside_it(node):
    def destroy_the_others(_message):
        calls.append("first")
        node.destroy_subscription(second)
        node.destroy_timer(timer)

    calls = []
    node.listen(String, "note", destroy_the_others, reliable=True)
    second = node.listen(String, "note", calls.append, reliable=True)
    timer = node.every(0.001, lambda: calls.append("tick"))
    node.offer(String, "note").publish(String())
    wait_for(timer.is_ready)
    run_until(node, lambda: calls)
    assert calls == ["first"]


def test_services_and_tasks_run_and_their_errors_are_raised(node):
    async def ask():
        answer = await client.call_async(Trigger.Request())
        raise LookupError(answer.message)

    node.create_service(Trigger, "ask", lambda *_: Trigger.Response(message="the answer"))
    client = node.create_client(Trigger, "ask")
    wait_for(client.service_is_ready)
    node.executor.create_task(ask)
    with pytest.raises(LookupError, match="the answer"):
        run_until(node, lambda: False)


def test_a_publisher_whose_quality_of_service_does_not_match_is_still_warned_of(node, capfd):
    node.listen(String, "note", print, reliable=True)
    node.create_publisher(String, "note", rclpy.qos.qos_profile_sensor_data)
    run_until(node, lambda: "offering incompatible QoS" in capfd.readouterr().err)
