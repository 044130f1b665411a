"""How a recorded run ended, from what its nodes said on the topic `run/nodes`.

Each node says several times a second that it runs, and once how it ends. A node that was killed
or frozen says nothing more, and the same holds for the recorder, which writes its own last word.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import REPAIR_NOTE
from us_dnn_node.recordings.losses import DamageError
from us_dnn_node.recordings.node_notes import (
    ABSENT,
    AHEAD_S,
    FAILED,
    NODES_TOPIC,
    RECORDER,
    RUNNING,
    SILENT,
    SILENT_AFTER_S,
    STOPPED,
    read_node_note,
)

_WAKING_S = 1.0  # A frozen node that its launcher wakes in order to stop it ends within this time.

Kind = Literal["normal", "node_lost", "recorder_lost", "unknown"]


@dataclass(frozen=True)
class Ending:
    """How a run ended."""

    kind: Kind
    sentence: str
    """The ending in whole sentences, with times on the bag's clock."""
    repaired: bool
    """Whether the bag is a copy made by `us-dnn repair`."""


class _Word(NamedTuple):
    """Something that a node said."""

    node: str
    state: str
    detail: str
    time_ns: int


def run_ending(bag: Bag) -> Ending:
    """Say how the run in a bag ended, or that the bag does not tell."""
    words, end_ns = _all_words(bag)
    repair = bag.notes.get(REPAIR_NOTE)
    cut_short = bag.cut_short or bool(repair and repair.get("cut_short") == "true")
    last_words = {word.node: word for word in words}
    recorder = last_words.pop(RECORDER, _Word(RECORDER, RUNNING, "", end_ns))
    lost = list(_lost_nodes(bag, words, end_ns))
    end = _when(bag, end_ns)

    kind: Kind = "node_lost" if lost else "normal"
    sentences = [f"The run did not end normally: {', and '.join(lost)}."] if lost else []
    if recorder.state == FAILED or (recorder.state == RUNNING and cut_short):
        kind = "recorder_lost"
        cause = (
            f"failed ({recorder.detail})" if recorder.state == FAILED else "was killed or failed"
        )
        sentences.append(
            f"The recording is cut short {end}: the recorder {cause}, "
            "so how the run ended is unknown."
        )
    elif not lost and (recorder.state == RUNNING or not last_words):
        kind = "unknown"
        sentences.append("How the run ended is unknown: this bag does not say.")
    elif not lost and all(word.state == RUNNING for word in last_words.values()):
        sentences.append(f"The recording ended normally {end}, while the run went on.")
    elif not lost:
        sentences.append(f"The run ended normally {end}.")
    if repair is not None:
        loss = ", and some of its messages were lost" if repair.get("losses") else ""
        sentences.append(f"This bag was repaired{loss}.")
    return Ending(kind, " ".join(sentences), repaired=repair is not None)


def _all_words(bag: Bag) -> tuple[list[_Word], int]:
    """Return all that the nodes said, and when the bag's last message came."""
    words, end_ns = [], 0
    for entry in bag.entries():
        end_ns = max(end_ns, entry.time_ns)
        if entry.topic.name.endswith(f"/{NODES_TOPIC}"):
            try:
                note = read_node_note(entry.message().data)
            except DamageError:
                continue  # It is among the bag's losses.
            if note:
                words.append(_Word(*note, entry.time_ns))
    return words, end_ns


def _lost_nodes(bag: Bag, words: list[_Word], end_ns: int) -> Iterator[str]:
    """Yield a phrase for each node that failed, fell silent or was stopped before the others."""
    last_words = sorted({word.node: word for word in words}.values(), key=lambda w: w.time_ns)
    for last in last_words:
        if last.node == RECORDER:
            continue
        when = _when(bag, last.time_ns)
        if last.state == ABSENT:
            yield f"the {last.node} node never began to run"
        elif last.state == FAILED:
            yield f"the {last.node} node failed {when} ({last.detail})"
        elif (since_ns := _silent_since_ns(last, words, end_ns)) is not None:
            yield f"the {last.node} node died or fell silent {_when(bag, since_ns)}"
        elif last.state == STOPPED and _was_first_by_far(last, last_words, end_ns):
            yield f"the {last.node} node was stopped {when}, before the others"


def _silent_since_ns(last: _Word, words: list[_Word], end_ns: int) -> int | None:
    """Return when a node last spoke, if it was silent from then until the end."""
    own_ns = [word.time_ns for word in words if word.node == last.node and word.state == RUNNING]
    if last.state == SILENT:
        return max(own_ns, default=last.time_ns)
    if last.state == RUNNING:
        return last.time_ns if end_ns - last.time_ns > SILENT_AFTER_S * 1e9 else None
    awake_ns = last.time_ns - _WAKING_S * 1e9
    since_ns = max((time_ns for time_ns in own_ns if time_ns < awake_ns), default=None)
    if since_ns is None:
        return None
    # If nobody else was heard either, it was the recorder that stood still.
    others_spoke = any(
        since_ns + (SILENT_AFTER_S - _WAKING_S) * 1e9 < word.time_ns < awake_ns for word in words
    )
    spoke_again_ns = min([time_ns for time_ns in own_ns if time_ns > since_ns] + [last.time_ns])
    return since_ns if others_spoke and spoke_again_ns - since_ns > SILENT_AFTER_S * 1e9 else None


def _was_first_by_far(word: _Word, last_words: list[_Word], end_ns: int) -> bool:
    """Return whether a node ended well before all the others, as after `kill`."""
    others = [other for other in last_words if other is not word]
    if all(other.node == RECORDER for other in others):
        return False
    ends_ns = [other.time_ns for other in others if other.state not in (RUNNING, SILENT, ABSENT)]
    return min(ends_ns, default=end_ns) - word.time_ns > AHEAD_S * 1e9


def _when(bag: Bag, time_ns: int) -> str:
    time_s = bag.clock.at(time_ns)
    return f"at {time_s:.1f} s" if time_s >= 0 else "before the first frame"
