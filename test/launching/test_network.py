"""Nodes stay on their machine unless the user opens them."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import Observer, Program, own_ros_domain, udp_addresses, us_dnn, wait_for

from us_dnn_node import InputError
from us_dnn_node.launching.network import checked_network

CONFIG = Path(__file__).parents[2] / "config"
WIDE_OPEN = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    "ROS_STATIC_PEERS": "localhost",
    "FASTDDS_DEFAULT_PROFILES_FILE": str(CONFIG / "fastdds.xml"),
}


def test_a_single_node_listens_only_on_loopback(observer, tmp_path, monkeypatch):
    (tmp_path / "DEFAULT_FASTDDS_PROFILES.xml").write_bytes((CONFIG / "fastdds.xml").read_bytes())
    monkeypatch.chdir(tmp_path)
    with Program(us_dnn("node", "guard"), WIDE_OPEN | {"US_DNN_NETWORK": "open"}) as guard:
        observer.wait_until_known_by("guard")
        assert udp_addresses(guard.process) == {"127.0.0.1"}
        assert "do not use ROS_STATIC_PEERS" in guard.output


def test_only_the_launch_argument_opens_a_pipeline(observer, frame_file):
    command = us_dnn("up", "replay", f"path:={frame_file}", "port:=0")
    with Program(command, WIDE_OPEN | {"US_DNN_NETWORK": "open"}) as pipeline:
        for node in ("driver", "dnn", "servo", "guard", "viewer"):
            observer.wait_until_known_by(node)
            assert udp_addresses(pipeline.node(node)) == {"127.0.0.1"}
    with Program([*command, "network:=open"]) as pipeline:  # The tests' own range is LOCALHOST.
        wait_for(lambda: len(pipeline.process.children()) == 5)
        wait_for(lambda: "0.0.0.0" in udp_addresses(pipeline.process.children()[0]))


def test_a_ros_domain_that_is_reserved_or_in_use_is_not_given_out_again(ros_domain):
    with ExitStack() as stack:
        with own_ros_domain() as second:
            stack.enter_context(Observer())  # It outlives its reservation.
        with own_ros_domain() as third:
            assert len({ros_domain, second, third}) == 3


def test_a_middleware_that_cannot_be_confined_needs_an_open_network(monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    with pytest.raises(InputError, match=r"rmw_cyclonedds_cpp.*network:=open"):
        checked_network("")
    assert checked_network("open") == "open"
    with pytest.raises(InputError, match="choose local or open"):
        checked_network("true")
