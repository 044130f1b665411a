"""What nodes say of themselves on the topic `run/nodes`. `ending` reads it from a bag."""

import json

NODES_TOPIC = "run/nodes"
RECORDER = "recorder"

RUNNING = "running"
STOPPED = "stopped"  # By a signal, or because its launcher is gone.
FINISHED = "finished"  # Its work is done, as at the end of a replay.
FAILED = "failed"
SILENT = "silent"  # Written by the recorder, for a node that it waited for in vain.
ABSENT = "absent"  # Written by the recorder, for a node of its pipeline that it never heard.

SILENT_AFTER_S = 3.0  # Nodes speak four times a second, but loading a model can hold one up.
AHEAD_S = 0.25  # Nodes that are stopped together say so within this time of each other.


def node_note(node: str, state: str, detail: str = "") -> str:
    """Return the text of one message."""
    return json.dumps({"node": node, "state": state, "detail": detail})


def read_node_note(text: str) -> tuple[str, str, str] | None:
    """Return a message's node, state and detail, or None if it is some other publisher's text."""
    try:
        note = json.loads(text)
        return str(note["node"]), str(note["state"]), str(note["detail"])
    except (ValueError, KeyError, TypeError):
        return None
