"""The one table of pipelines, read by `ros2 launch` and by `us-dnn up`."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from us_dnn_node.errors import InputError, suggestion
from us_dnn_node.resources import share_directory
from us_dnn_node.storage import read_yaml, user_path
from us_dnn_node.workers import ONE_THREAD

LAUNCHER_PID = "US_DNN_LAUNCHER_PID"
NODES = {
    "driver": "DriverNode",
    "dnn": "DnnNode",
    "servo": "ServoNode",
    "guard": "GuardNode",
    "sim_arm": "SimArmNode",
    "viewer": "ViewerNode",
}
"""Each node's module in this package, and its class."""


@dataclass(frozen=True)
class Argument:
    """A launch argument. If it has a `node`, it sets that node's parameter of the same name."""

    description: str
    node: str | None = None
    required: bool = False


@dataclass(frozen=True)
class Pipeline:
    """Nodes that run together. Their parameters are in `config/<name>.yaml`."""

    nodes: tuple[str, ...]
    arguments: Mapping[str, Argument]


_COMMON = {
    "rate_hz": Argument("Frames a second.", "driver"),
    "model": Argument("A shipped model's name, or a path.", "dnn"),
    "device": Argument("cpu or cuda.", "dnn"),
    "max_depth_m": Argument("Leave out deeper rows.", "dnn"),
    "port": Argument("The viewer's port.", "viewer"),
    "namespace": Argument("Moves every node, topic and service."),
    "params_file": Argument("A ROS parameter file that overrides the shipped one."),
}
PIPELINES = {
    "sim": Pipeline(
        ("driver", "dnn", "servo", "guard", "sim_arm", "viewer"),
        {
            "scenario": Argument("static, breathing, irregular, drift or two-cysts.", "driver"),
            "probe": Argument("A shipped probe's name, or a path.", "driver"),
            **_COMMON,
        },
    ),
    "replay": Pipeline(
        ("driver", "dnn", "servo", "guard", "viewer"),
        {
            "path": Argument("The frame file.", "driver", required=True),
            "loop": Argument("Start again after the last frame: true or false.", "driver"),
            **_COMMON,
        },
    ),
}


def plan(name: str, values: Mapping[str, str]) -> dict[str, list[str]]:
    """Return each node's ROS arguments. An empty value leaves its argument unset."""
    if name not in PIPELINES:
        raise InputError(f"pipeline: {name} is unknown; {suggestion(name, PIPELINES)}")
    pipeline = PIPELINES[name]
    for key in values:
        if key not in pipeline.arguments:
            raise InputError(f"{key}: unknown argument; {suggestion(key, pipeline.arguments)}")

    shared = ["--params-file", str(share_directory() / "config" / f"{name}.yaml")]
    if params_file := values.get("params_file"):
        shared += ["--params-file", str(_checked_params_file(params_file))]
    if namespace := values.get("namespace", "").strip("/"):
        if not re.fullmatch(r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*", namespace, re.ASCII):
            raise InputError(f"namespace: {namespace} is not a valid ROS name")
        shared += ["-r", f"__ns:=/{namespace}"]
    nodes = {node: list(shared) for node in pipeline.nodes}
    for key, argument in pipeline.arguments.items():
        if value := values.get(key):
            if argument.node:  # Quoted, so that ROS passes it on as the text that was typed.
                nodes[argument.node] += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
        elif argument.required:
            raise InputError(f"{key}: missing; add {key}:=...")
    return nodes


def _checked_params_file(name: str) -> Path:
    """ROS skips a section that names no node, which would drop a user's limits in silence."""
    path = user_path(name).resolve()
    for section, content in read_yaml(path).items():
        node = str(section).rpartition("/")[2]
        if node not in NODES and section != "/**":
            raise InputError(f"{path}: {section}: no such node; {suggestion(node, NODES)}")
        if section not in ("/**", f"/**/{node}"):
            raise InputError(f"{path}: {section}: write /**/{node}, which holds in any namespace")
        if not isinstance(content, dict) or list(content) != ["ros__parameters"]:
            raise InputError(f"{path}: {section}: expected the one key ros__parameters")
    return path


def environment(node: str) -> dict[str, str]:
    """Return the variables that a node needs, less those that the user has set."""
    # Fast DDS was named Fast RTPS up to Jazzy. Kilted warns if the old variable is set.
    prefixes = [sys.prefix, *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    dds = "FASTRTPS" if any(Path(p, "share/fastrtps").is_dir() for p in prefixes) else "FASTDDS"
    profile = "fastdds_frames.xml" if node == "dnn" else "fastdds.xml"
    defaults = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        f"{dds}_DEFAULT_PROFILES_FILE": str(share_directory() / "config" / profile),
        # One pool thread per core in each of six processes would starve the control tick.
        **ONE_THREAD,
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] [{name}]: {message}",
    }
    return {name: value for name, value in defaults.items() if name not in os.environ}


def launched_environment(node: str) -> dict[str, str]:
    """Return the variables for a node that must not outlive this process."""
    return environment(node) | {LAUNCHER_PID: str(os.getpid())}
