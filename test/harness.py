"""Real processes and a real ROS 2 node that watches them. The benchmarks use these too."""

import fcntl
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil
import rclpy
from rcl_interfaces.srv import ListParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import NodeNameNonExistentError
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger
from us_dnn_msgs.msg import ServoStatus

PATIENCE_S = 60
DOMAINS = range(20, 101)
"""People choose low numbers, and the ports of higher domains are those that Linux hands out."""

_kept_until_exit = ExitStack()


@contextmanager
def own_ros_domain():
    """Put all that starts inside the block in a ROS domain that nothing else on the machine uses.

    The locks lie beside Fast DDS's shared memory, which even network namespaces share.
    """
    for domain in DOMAINS:
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(Path(f"/dev/shm/us_dnn_test_domain_{domain}").open("a"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _check_unused(domain)
            except OSError:
                continue
            stack.enter_context(mock.patch.dict(os.environ, ROS_DOMAIN_ID=str(domain)))
            yield domain
            return
    raise RuntimeError("every ROS domain is in use")


def _check_unused(domain):
    """Raise an OSError if a ROS process, such as one that a killed test left, is in the domain."""
    first_port = 7410 + 250 * domain  # Each DDS participant takes two ports, from this one on.
    for port in range(first_port, first_port + 32, 2):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", port))


def isolate():
    """Keep this process and its children apart from any ROS system that is running."""
    _kept_until_exit.enter_context(own_ros_domain())
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    # A shell's background job ignores Ctrl-C, and its children would too.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_for(condition, what="the condition", timeout_s=PATIENCE_S):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def udp_addresses(process):
    return {each.laddr.ip for each in process.net_connections("udp")}


def us_dnn(*arguments):
    return [sys.executable, "-m", "us_dnn_node", *map(str, arguments)]


class Program:
    """A running command whose output can be read at any time."""

    def __init__(self, command, env=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("wb") as log:
            self.process = psutil.Popen(
                command,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | (env or {}),
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.stop()
        if failure:
            print(self.output)
        self._folder.cleanup()

    @property
    def output(self):
        return self._log.read_text()

    @property
    def url(self):
        return wait_for(lambda: re.search(r"http://\S+", self.output), "the viewer's address")[0]

    def node(self, name):
        return next(p for p in self.process.children(recursive=True) if name in p.cmdline())

    def stop(self, number=signal.SIGINT):
        if self.process.poll() is None:
            os.killpg(self.process.pid, number)  # The whole group, as a terminal does.
        return self.process.wait(PATIENCE_S)


class Observer:
    """Records topics with default QoS, from a thread of its own."""

    def __init__(self):
        self._context = rclpy.Context()
        rclpy.init(context=self._context)
        self.node = rclpy.create_node("observer", context=self._context)
        self.messages, self.arrivals_s = defaultdict(list), defaultdict(list)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._running, self._clients, self._answered = True, {}, set()
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running = False
        self._executor.wake()
        self._thread.join()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    def _spin(self):
        while self._running:
            self._executor.spin_once(timeout_sec=0.1)

    def watch(self, kind, topic, keep=lambda message: message):
        def record(message):
            self.arrivals_s[topic].append(time.time())
            self.messages[topic].append(keep(message))

        self.node.create_subscription(kind, topic, record, 1000)
        return self.messages[topic]

    def publisher(self, kind, topic, qos=10):
        """Return a publisher, once a node has subscribed and will hear its first message."""
        publisher = self.node.create_publisher(kind, topic, qos)
        wait_for(publisher.get_subscription_count, f"a subscriber to {topic}")

        def subscribers():
            found = self.node.get_subscriptions_info_by_topic(publisher.topic_name)
            nodes = {(each.node_name, each.node_namespace) for each in found}
            return nodes <= set(self.node.get_node_names_and_namespaces()) and nodes

        for name, namespace in wait_for(subscribers, "the subscribers' names"):
            self.wait_until_known_by(name, namespace)
        return publisher

    def wait_until_known_by(self, name, namespace="/"):
        """Return once a node has discovered all that this one publishes and watches so far.

        Endpoints are discovered in the order of their making. A node that answers a new client
        therefore knows the older ones.
        """
        service = f"{namespace.rstrip('/')}/{name}/list_parameters"
        client, calls = self.node.create_client(ListParameters, service), []

        def has_answered():
            if client.service_is_ready():
                calls.append(client.call_async(ListParameters.Request()))
                time.sleep(0.02)
            return any(call.done() for call in calls)

        wait_for(has_answered, f"an answer from {name}")

    def _server_of(self, service):
        for node in self.node.get_node_names_and_namespaces():
            with suppress(NodeNameNonExistentError):
                if f"/{service}" in dict(self.node.get_service_names_and_types_by_node(*node)):
                    return node
        return None

    def call(self, service, kind=Trigger, **fields):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        assert self._clients[service].wait_for_service(PATIENCE_S)
        if service not in self._answered:  # A request that outruns discovery gets no answer.
            self.wait_until_known_by(*wait_for(lambda: self._server_of(service), service))
            self._answered.add(service)
        future = self._clients[service].call_async(kind.Request(**fields))
        wait_for(future.done, service)
        return future.result()

    def set_parameter(self, node, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(f"{node}/set_parameters", SetParameters, parameters=[parameter]).results[0]

    def keep_armed(self, condition, what="the condition"):
        """Wait for a condition. As a person would, arm again if a busy machine causes a fault."""
        if "servo/status" not in self.messages:
            self.watch(ServoStatus, "servo/status")
        statuses = self.messages["servo/status"]

        def check():
            if statuses and statuses[-1].state in (ServoStatus.FAULT, ServoStatus.DISARMED):
                self.call("servo/arm")
            return statuses and condition()

        return wait_for(check, what)

    def now(self):
        return self.node.get_clock().now().to_msg()

    def diagnostics(self, node):
        """Return a node's reports so far; watch `/diagnostics` first."""
        return [
            {value.key: float(value.value) for value in status.values}
            for message in list(self.messages["/diagnostics"])
            for status in message.status
            if status.name == f"/{node}"
        ]
