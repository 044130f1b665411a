"""A bag's report: one HTML page that needs no other file, and CSV files beside it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from us_dnn_node.analysis import pages, wording
from us_dnn_node.analysis.figures import Pen, model_pens
from us_dnn_node.analysis.pages import Table, write_csv
from us_dnn_node.analysis.review import summaries
from us_dnn_node.analysis.review.events import FAULT, Event
from us_dnn_node.analysis.review.frames import LATENCIES, RECORDED, measure_frames
from us_dnn_node.analysis.review.key_frames import key_frames
from us_dnn_node.analysis.review.reading import ALL_CYSTS, Reader
from us_dnn_node.analysis.review.robot import RobotLog
from us_dnn_node.analysis.review.series import Series, known
from us_dnn_node.analysis.review.targets import target_table
from us_dnn_node.analysis.review.timeline import timeline
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.recordings.bags.ending import run_ending
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.messages import SOURCES
from us_dnn_node.recordings.outputs.rule import check_replaceable, replacing

_EVENTS_SHOWN = 500  # About twenty printed pages. events.csv has the rest.
_EARLIEST_DATE_S = 1e9  # This is in 2001. Earlier stamps count from the start of a file or a run.
_RECORDED_PEN = Pen("#e53935")


@dataclass(frozen=True)
class Review:
    """What `write_report` found."""

    page: Path
    ending: str
    """How the run ended, as the page's first line says."""
    tables: dict[str, Table]
    problems: list[str]


def write_report(bag: Bag, out: Path, imagers: Mapping[str, Imager]) -> Review:
    """Write the page and its CSV files in `out`. `imagers` are rerun on the raw frames."""
    check_replaceable("report", [out / name for name in (pages.PAGE, "frames.csv", "events.csv")])
    reader = Reader(bag)
    has_raw_frames = next(bag.find(FRAMES), None) is not None
    if imagers and not has_raw_frames:
        raise InputError(f"model: {bag.path} holds no raw frames; record the topic {FRAMES}")
    robot = RobotLog(reader)
    frames, targets = measure_frames(reader, imagers)
    if not (frames or robot.topics):
        reason = next(iter(reader.problems), f"{bag.path}: holds none of this package's topics")
        raise InputError(reason)

    parameters, changes = _parameters(reader)
    events = [*robot.events.states, *robot.events.complaints, *changes]
    events.sort(key=lambda event: event.time_s)
    shown = sorted(events, key=lambda event: event.what != FAULT)[:_EVENTS_SHOWN]
    start_s = float(np.min(frames["time_s"], initial=robot.start_s))
    end_s = float(np.max(frames["time_s"], initial=robot.end_s))
    pens = {RECORDED: _RECORDED_PEN, **model_pens(imagers)}
    tables, ending = _tables(frames, targets, robot, list(imagers)), run_ending(bag)
    contents = {
        **_origin(reader, frames),
        "ending": ending,
        "duration_s": end_s - max(start_s, 0),
        "has_raw_frames": has_raw_frames,
        "pens": pens,
        "faults": robot.events.faults,
        "timeline": timeline(frames, robot, pens, (start_s, end_s)),
        "key_frames": key_frames(reader, frames, robot, imagers, pens),
        "tables": tables,
        "events": sorted(shown, key=lambda event: event.time_s),
        "event_count": len(events),
        "parameters": parameters,
    }
    with replacing("report", out) as staging:
        _write_tables(staging, {"frames": frames, "targets": targets, **robot.series}, events)
        files = sorted(path.name for path in staging.iterdir())
        page = pages.render("bag.html", **contents, problems=reader.problems, files=files)
        (staging / pages.PAGE).write_bytes(page)
    return Review(out / pages.PAGE, ending.sentence, tables, reader.problems)


def _origin(reader: Reader, frames: Series) -> dict[str, Any]:
    """Return what the page says of the bag itself, and of what it can and cannot show."""
    bag, models = reader.bag, []
    with reader.tolerating():
        models = list(dict.fromkeys((model, digest) for _, model, digest in bag.models()))
    with_latency = [name for name in LATENCIES.values() if known(frames[name]).size]
    frames_without_truth = int(np.sum(frames["true_cyst"] == 0))
    return {
        "name": bag.path.resolve().name,
        "path": bag.path.resolve(),
        "recorded_on": _date_of(bag.clock.zero_s),
        "sources": [SOURCES.get(int(n), "unknown") for n in np.unique(known(frames["source"]))],
        "models": models,
        "waves": wording.span(known(frames["waves"])),
        "other_clock": len(summaries.latencies_ms(frames)) < len(with_latency),
        "frames_without_truth": frames_without_truth,
        "knows_every_cyst": frames_without_truth and next(reader.find(ALL_CYSTS), None),
    }


def _tables(
    frames: Series, targets: Series, robot: RobotLog, models: list[str]
) -> dict[str, Table]:
    tables = {
        "tracking": summaries.tracking(frames, robot),
        "targets": target_table(targets),
        "contact": summaries.contact(frames),
        "force": summaries.force(robot),
        "commands": summaries.commands(robot),
        "timing": summaries.timing(frames, robot),
        "drops": summaries.drops(frames),
        "nodes": summaries.nodes(robot),
        "states": summaries.states(robot),
        "reruns": summaries.reruns(frames, models),
        "accuracy": summaries.accuracy(frames, models),
        "agreement": summaries.agreement(frames, models),
    }
    return {name: table for name, table in tables.items() if table[1:]}


def _parameters(reader: Reader) -> tuple[dict[str, dict[str, Any]], list[Event]]:
    """Return each node's first values, and the later changes."""
    first: dict[str, dict[str, Any]] = {}
    last: dict[tuple[str, str], Any] = {}
    changes = []
    with reader.tolerating():
        for time_s, node, values in reader.bag.parameters():
            for name, value in values.items():
                first.setdefault(node, {}).setdefault(name, value)
                if repr(last.setdefault((node, name), value)) != repr(value):
                    changed_s = reader.bag.clock.at(round(time_s * 1e9))
                    changes.append(Event(changed_s, node, f"{name} set to {value}"))
                last[node, name] = value
    return dict(sorted(first.items())), changes


def _event_row(event: Event) -> dict[str, Any]:
    cells = asdict(event).items()
    return {name: round(cell, 6) if isinstance(cell, float) else cell for name, cell in cells}


def _write_tables(staging: Path, series: Mapping[str, Series], events: list[Event]) -> None:
    for name, own in series.items():
        if own:
            write_csv(staging / f"{name}.csv", own.columns, own.rows())
    if events:
        write_csv(staging / "events.csv", asdict(events[0]), map(_event_row, events))


def _date_of(stamp_s: float) -> str:
    if stamp_s < _EARLIEST_DATE_S:
        return "an unknown date"
    return pages.date_text(datetime.fromtimestamp(stamp_s))
