"""Real processes and a real ROS 2 node that watches them. The benchmarks use these too."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

import psutil
import rclpy
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

PATIENCE_S = 60


def isolate():
    """Keep this process and its children apart from any ROS system that is running."""
    os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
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
    return {socket.laddr.ip for socket in process.net_connections("udp")}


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
        self._running, self._clients = True, {}
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running = False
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
        """Return a publisher, once a node has subscribed."""
        publisher = self.node.create_publisher(kind, topic, qos)
        wait_for(publisher.get_subscription_count, f"a subscriber to {topic}")
        time.sleep(0.5)  # The subscriber may learn of the match later.
        return publisher

    def call(self, service, kind=Trigger, **fields):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        assert self._clients[service].wait_for_service(PATIENCE_S)
        future = self._clients[service].call_async(kind.Request(**fields))
        wait_for(future.done, service)
        return future.result()

    def set_parameter(self, node, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(f"{node}/set_parameters", SetParameters, parameters=[parameter]).results[0]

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
