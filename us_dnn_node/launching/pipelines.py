"""The one table of pipelines, read by `ros2 launch` and by `us-dnn up`."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from us_dnn_node.errors import InputError, naming, suggestion
from us_dnn_node.launching.network import (
    CHOICE,
    LOCAL,
    OPEN,
    stay_on_this_machine,
    transport_profile,
)
from us_dnn_node.recordings.option_table import READ_OPTIONS
from us_dnn_node.recordings.outputs.rule import check_new_folder
from us_dnn_node.resources import find, share_directory
from us_dnn_node.storage import read_yaml, user_path
from us_dnn_node.workers import ONE_THREAD

LAUNCHER_PID = "US_DNN_LAUNCHER_PID"
_ROS_NAME = r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*"
_TRUE = ("1", "on", "t", "true", "y", "yes")  # As pydantic reads them.
NODES = {
    "driver": "us_dnn_node.nodes.driver.node:DriverNode",
    "dnn": "us_dnn_node.nodes.dnn:DnnNode",
    "servo": "us_dnn_node.nodes.servo.node:ServoNode",
    "guard": "us_dnn_node.nodes.guard.node:GuardNode",
    "sim_arm": "us_dnn_node.nodes.sim_arm:SimArmNode",
    "viewer": "us_dnn_node.nodes.viewer.node:ViewerNode",
    "recorder": "us_dnn_node.nodes.recorder:RecorderNode",
}
"""Each node's class, as `module:name`."""

DISPENSABLE = "recorder"
"""The node whose end, as on a full disk, leaves the others running."""


@dataclass(frozen=True)
class Argument:
    """A launch argument. It sets the parameter of the same name of each of its `nodes`."""

    description: str
    nodes: tuple[str, ...] = ()
    required: bool = False


@dataclass(frozen=True)
class Pipeline:
    """Nodes that run together. Their parameters are in `config/<name>.yaml`."""

    nodes: tuple[str, ...]
    arguments: Mapping[str, Argument]
    namespace: str = ""


_COMMON = {
    "rate_hz": Argument("Frames a second.", ("driver",)),
    "model": Argument("A shipped model's name, or a path.", ("dnn",)),
    "device": Argument("cpu or cuda.", ("dnn",)),
    "max_depth_m": Argument("Leave out deeper rows.", ("dnn",)),
    "port": Argument("The viewer's port.", ("viewer",)),
    "record": Argument("A new folder to record a bag to."),
    "namespace": Argument("Moves every node, topic and service."),
    "network": Argument("local stays on this machine; open lets the network in."),
    "params_file": Argument("A ROS parameter file that overrides the shipped one."),
}
_SCENARIO = Argument("The simulated phantom, and how it moves.", ("driver", "sim_arm"))
PIPELINES = {
    "sim": Pipeline(
        ("driver", "dnn", "servo", "guard", "sim_arm", "viewer"),
        {
            "scenario": _SCENARIO,
            "probe": Argument("A shipped probe's name, or a path.", ("driver",)),
            "waves": Argument("How many waves make a frame.", ("driver",)),
            "depth_m": Argument("How deep the simulator images.", ("driver",)),
            **_COMMON,
        },
    ),
    "replay": Pipeline(
        ("driver", "dnn", "servo", "guard", "viewer"),
        {
            "path": Argument("The frame file or bag.", ("driver",), required=True),
            "loop": Argument("Start again after the last frame: true or false.", ("driver",)),
            "rate": Argument("Times the recording's speed.", ("driver",)),
            "offset_s": Argument("Seconds to skip.", ("driver",)),
            "paused": Argument("Start paused: true or false.", ("driver",)),
            "lossless": Argument("Wait until each frame is imaged: true or false.", ("driver",)),
            "clock": Argument("Run on the recording's time: true or false.", ("driver",)),
            "exit_at_end": Argument("Play once, then end: true or false.", ("driver",)),
            **{name: Argument("As for `us-dnn infer`.", ("driver",)) for name in READ_OPTIONS},
            **_COMMON,
        },
    ),
    "robot": Pipeline(
        ("driver", "dnn", "servo", "guard", "viewer"),
        {
            "robot": Argument("A shipped profile's name, or a path.", ("guard",), required=True),
            "calibration": Argument("The file from `us-dnn calibrate`.", ("servo", "guard")),
            "source": Argument("The driver's source, or topic to run no driver.", ("driver",)),
            "scenario": _SCENARIO,
            **_COMMON,
        },
        namespace="us_robot",
    ),
}
_REHEARSAL = "simulated"
"""The robot profile that runs against the simulated arm and scanner."""


def plan(name: str, values: Mapping[str, str]) -> dict[str, list[str]]:
    """Return each node's ROS arguments. An empty value leaves its argument unset."""
    if name not in PIPELINES:
        raise InputError(f"pipeline: {name} is unknown; {suggestion(name, PIPELINES)}")
    pipeline = PIPELINES[name]
    for key in values:
        if key not in pipeline.arguments:
            raise InputError(f"{key}: unknown argument; {suggestion(key, pipeline.arguments)}")

    shared = ["--params-file", str(share_directory() / "config" / f"{name}.yaml")]
    names = list(pipeline.nodes)
    if (robot := values.get("robot")) == _REHEARSAL:
        names.append("sim_arm")
        shared += ["--params-file", str(share_directory() / "config" / "rehearsal.yaml")]
        shared += ["-r", "driver:robot/pose:=sim/pose"]  # The first rule that fits is used.
        mount = str(share_directory() / "config" / "calibrations" / "simulated.yaml")
        values = {**values, "calibration": values.get("calibration") or mount}
    if robot:
        shared += _robot_remappings(robot)
    if params_file := values.get("params_file"):
        with naming("params_file"):
            check_utf8(str(user_path(params_file).resolve()))
        shared += ["--params-file", str(_checked_params_file(params_file))]
    shared += _namespace_remapping(values.get("namespace") or pipeline.namespace)
    nodes = {node: list(shared) for node in names}
    for key, argument in pipeline.arguments.items():
        if value := values.get(key):
            for node in nodes.keys() & argument.nodes:
                with naming(key):
                    nodes[node] += _parameter(key, value)
        elif argument.required:
            raise InputError(f"{key}: missing; add {key}:=...")
    if name == "replay":
        nodes["driver"] += _not_as_recorded(values)
    if values.get("source") == "topic":
        del nodes["driver"]
    if (values.get("clock") or "").lower() in _TRUE:
        for node in nodes.keys() - {"driver"}:
            nodes[node] += ["-p", "use_sim_time:=true"]
    if folder := values.get("record"):
        with naming("record"):
            own = [*recorder_arguments(folder), "-p", "set_aside:=true"]
        own += _parameter("nodes", ",".join(nodes))
        nodes = {"recorder": [*shared, *own], **nodes}
        if name == "replay":
            nodes["driver"] += ["-p", "listeners:=2"]
    return nodes


def recorder_arguments(
    folder: str, namespace: str | None = None, robot: str | None = None
) -> list[str]:
    """Return the ROS arguments of a recorder. With `robot`, it suits the `robot` pipeline."""
    arguments = _parameter("path", str(check_new_folder(folder)))
    if robot:
        arguments += _robot_remappings(robot)
        namespace = namespace or PIPELINES["robot"].namespace
    return arguments + _namespace_remapping(namespace or "")


def _not_as_recorded(values: Mapping[str, str]) -> list[str]:
    """Keep a replay's driver from overruling the dnn node's parameters that the user has given."""
    given = {name for name, value in values.items() if value}
    if params_file := values.get("params_file"):
        section = read_yaml(user_path(params_file)).get("/**/dnn", {})
        given |= set(section.get("ros__parameters") or ())
    arguments = []
    for name, switch in [("model", "recorded_model"), ("max_depth_m", "recorded_depth")]:
        if name in given:
            arguments += ["-p", f"{switch}:=false"]
    return arguments


def check_utf8(text: str) -> None:
    """Refuse an argument that ROS cannot carry, such as a path with a Latin-1 letter."""
    readable = os.fsencode(text).decode(errors="backslashreplace")
    if readable != text:
        raise InputError(
            f"{readable} is not UTF-8, which ROS needs; rename it, or copy it to a plain name"
        )


def _parameter(name: str, value: str) -> list[str]:
    """Return a parameter's arguments. The quotes keep ROS from reading the text as YAML."""
    check_utf8(value)
    return ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]


def _namespace_remapping(namespace: str) -> list[str]:
    if not (namespace := namespace.strip("/")):
        return []
    if not re.fullmatch(_ROS_NAME, namespace, re.ASCII):
        raise InputError(f"namespace: {namespace} is not a valid ROS name")
    return ["-r", f"__ns:=/{namespace}"]


def _robot_remappings(robot: str) -> list[str]:
    """Point every node at the topics that a profile names. The guard checks the rest of it."""
    path = find(robot, kind="robot", folder="config/robots", suffix=".yaml")
    profile, remappings = read_yaml(path), []
    for name in ("pose", "wrench", "command"):
        topic = str(profile.get(f"{name}_topic") or f"robot/{name}")
        if not re.fullmatch(f"/?{_ROS_NAME}", topic, re.ASCII):
            raise InputError(f"{path}: {name}_topic: {topic} is not a valid ROS name")
        remappings += ["-r", f"robot/{name}:={topic}"]
    return remappings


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
        if not isinstance(content["ros__parameters"], dict | None):
            raise InputError(f"{path}: {section}: ros__parameters: expected lines of `name: value`")
        if "calibration" in (content["ros__parameters"] or ()):  # Servo and guard must agree.
            raise InputError(f"{path}: calibration: give it as the launch argument calibration:=")
    return path


def environment(node: str) -> dict[str, str]:
    """Return the variables that a node needs, less those that the user has set."""
    defaults = {
        **transport_profile(node, OPEN),  # A local node replaces this as it starts.
        # One pool thread per core in each of six processes would starve the control tick.
        **ONE_THREAD,
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] [{name}]: {message}",
    }
    return {name: value for name, value in defaults.items() if name not in os.environ}


def set_environment(name: str, network: str) -> None:
    """Set this process's variables for a node. ROS and the other libraries read them on loading."""
    os.environ.update(environment(name) | {CHOICE: network})
    if network == LOCAL:
        stay_on_this_machine(name)


def launched_environment(node: str, network: str) -> dict[str, str]:
    """Return the variables for a node that must not outlive this process."""
    return environment(node) | {LAUNCHER_PID: str(os.getpid()), CHOICE: network}
