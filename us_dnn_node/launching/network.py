"""Whom a node can reach: its own machine, unless the user opens it to the network."""

import os
import sys
from pathlib import Path

from us_dnn_node.errors import InputError
from us_dnn_node.resources import share_directory

LOCAL, OPEN = "local", "open"
CHOICE = "US_DNN_NETWORK"
"""The variable by which a launcher hands its `network` argument to the nodes."""

_PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
_PEER_VARIABLES = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
)
"""Each of these names other machines to talk to."""
_HANDLE_FRAMES = ("driver", "dnn", "recorder", "viewer")
"""These nodes use shared memory. The viewer needs it for the recorder that it can start."""


def checked_network(network: str | None) -> str:
    """Return the choice in a `network` argument, which is `local` if none is given."""
    network = network or LOCAL
    if network not in (LOCAL, OPEN):
        raise InputError(f"network: {network} is unknown; choose {LOCAL} or {OPEN}")
    middleware = os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    if network == LOCAL and not middleware.startswith("rmw_fastrtps"):
        raise InputError(
            f"RMW_IMPLEMENTATION is {middleware}, and only Fast DDS can be kept on this machine. "
            "Unset it, or confine that middleware yourself and start with network:=open"
        )
    return network


def warn_of_unused_settings(network: str) -> None:
    """Say which of the user's own network settings a local pipeline does not follow."""
    unused = [name for name in _PEER_VARIABLES if os.environ.get(name)]
    for name in _PROFILE_VARIABLES:
        if (path := os.environ.get(name)) and not _profile_named(Path(path).name).is_file():
            unused.append(name)
    if unused and network == LOCAL:
        print(
            f"The nodes stay on this machine, so they do not use {' or '.join(unused)}. "
            "To reach other machines, start with network:=open.",
            file=sys.stderr,
        )


def transport_profile(node: str, network: str) -> dict[str, str]:
    """Return the variable that gives a node our Fast DDS profile."""
    # Fast DDS was named Fast RTPS up to Jazzy. Kilted warns if the old variable is set.
    prefixes = [sys.prefix, *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    dds = "FASTRTPS" if any(Path(p, "share/fastrtps").is_dir() for p in prefixes) else "FASTDDS"
    name = "fastdds_local" if network == LOCAL else "fastdds"
    if node in _HANDLE_FRAMES:
        name += "_frames"
    return {f"{dds}_DEFAULT_PROFILES_FILE": str(_profile_named(f"{name}.xml"))}


def stay_on_this_machine(node: str) -> None:
    """Set this process's variables so that ROS opens sockets on the loopback address alone.

    ROS's own LOCALHOST range is not enough. It only stops a node from searching: the node still
    listens on every address, and answers any machine that names it as a static peer.
    """
    for name in (*_PEER_VARIABLES, *_PROFILE_VARIABLES, "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    os.environ.update(transport_profile(node, LOCAL))
    # In this range, ROS adds no transport or peer to those of the profile.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"
    # A DEFAULT_FASTDDS_PROFILES.xml in the working folder would replace the profile.
    os.environ["SKIP_DEFAULT_XML_FILE"] = "1"


def _profile_named(name: str) -> Path:
    return share_directory() / "config" / name
