"""What nodes say of themselves as JSON, on the topics `run/nodes` and `us/model`."""

import hashlib
import json
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from us_dnn_node.errors import InputError
from us_dnn_node.resources import find

if TYPE_CHECKING:  # Every node imports this file, and only dnn needs the imager's libraries.
    from us_dnn_node.imaging.methods import Method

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


class RecordedModel(NamedTuple):
    """A model as the dnn node names it. A classical method has no file, and so an empty hash."""

    name: str
    sha256: str


def model_note(model: str, method: "Method") -> str:
    """Return the text that announces a model that has been loaded by this name or path."""
    digest = ""
    with suppress(InputError):  # A classical method has no file.
        path = find(model, kind="model", folder="models", suffix=".safetensors")
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    traits = {
        "gives_mask": method.gives_mask,
        "paints_mask": method.paints_mask,
        "shows_echogenicity": method.shows_echogenicity,
    }
    return json.dumps({"model": model, "sha256": digest, **traits})


def read_model_note(text: str) -> RecordedModel:
    """Return the model that a message announces."""
    try:
        note = json.loads(text)
        return RecordedModel(str(note["model"]), str(note["sha256"]))
    except (ValueError, KeyError, TypeError):
        raise InputError("expected JSON with the keys model and sha256") from None
