"""A bag's report: one HTML page that needs no other file, and CSV files beside it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.learning import pages
from us_dnn_node.learning.review import folder, summaries
from us_dnn_node.learning.review.frames import LATENCIES, measure_frames
from us_dnn_node.learning.review.key_frames import key_frames
from us_dnn_node.learning.review.reading import Reader
from us_dnn_node.learning.review.robot import Event, RobotLog
from us_dnn_node.learning.review.series import Series, known
from us_dnn_node.learning.review.timeline import timeline
from us_dnn_node.learning.tables import Table, write_csv
from us_dnn_node.recordings.bag_types import FRAMES
from us_dnn_node.recordings.bags import Bag
from us_dnn_node.recordings.messages import SOURCES
from us_dnn_node.storage import staging_folder

_EVENTS_SHOWN = 200


@dataclass(frozen=True)
class Review:
    """What `write_report` found."""

    page: Path
    tables: dict[str, Table]
    problems: list[str]


def write_report(bag: Bag, out: Path, imagers: Mapping[str, Imager]) -> Review:
    """Write the page and its CSV files in `out`. `imagers` are rerun on the raw frames."""
    folder.earlier_files(out, [folder.PAGE, "frames.csv", "events.csv"])
    reader = Reader(bag)
    if imagers and next(bag.find(FRAMES), None) is None:
        raise InputError(f"model: {bag.path} holds no raw frames; record the topic {FRAMES}")
    for imager in imagers.values():
        imager.warm_up()
    with staging_folder(out) as staging:
        robot, frames = RobotLog(reader), measure_frames(reader, imagers)
        if not (frames or robot.topics):
            reason = next(iter(reader.problems), f"{bag.path}: holds none of this package's topics")
            raise InputError(reason)
        parameters, changes = _parameters(reader)
        events = sorted([*robot.states, *robot.complaints, *changes], key=lambda e: e.time_s)
        _write_tables(staging, {"frames": frames, **robot.series}, events)
        end_s = float(np.max(frames["time_s"], initial=robot.end_s))
        pictures = {
            "timeline": timeline(frames, robot, imagers, end_s),
            "key_frames": key_frames(reader, frames, robot, imagers),
        }
        tables = _tables(frames, robot, list(imagers))
        models = []
        with reader.tolerating():
            models = list(dict.fromkeys((model, digest) for _, model, digest in bag.models()))
        shown = sorted(events, key=lambda event: event.what != "fault")[:_EVENTS_SHOWN]
        page = pages.render(
            "bag.html",
            pictures,
            name=bag.path.resolve().name,
            duration_s=end_s,
            sources=[SOURCES.get(int(n), "unknown") for n in np.unique(known(frames["source"]))],
            models=models,
            rerun=list(imagers),
            cut_short=bag.cut_short,
            problems=list(reader.problems),
            other_clock=len(summaries.latencies_ms(frames))
            < sum(known(frames[name]).size > 0 for name in LATENCIES.values()),
            tables=tables,
            events=sorted(shown, key=lambda event: event.time_s),
            event_count=len(events),
            parameters=parameters,
            files={path.name: folder.sha256(path) for path in sorted(staging.iterdir())},
        )
        (staging / folder.PAGE).write_bytes(page)
        folder.move_in(staging, out)
    return Review(out / folder.PAGE, tables, list(reader.problems))


def _tables(frames: Series, robot: RobotLog, models: list[str]) -> dict[str, Table]:
    tables = {
        "tracking": summaries.tracking(frames, robot),
        "force": summaries.force(robot),
        "commands": summaries.commands(robot),
        "timing": summaries.timing(frames, robot),
        "drops": summaries.drops(frames),
        "nodes": summaries.nodes(robot),
        "states": summaries.states(robot),
        "comparison": summaries.comparison(frames, models),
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
                    changes.append(Event(time_s - reader.start_s, node, f"{name} set to {value}"))
                last[node, name] = value
    return dict(sorted(first.items())), changes


def _write_tables(staging: Path, series: Mapping[str, Series], events: list[Event]) -> None:
    contents: dict[str, Any] = {name: (s.columns, s.rows()) for name, s in series.items() if s}
    if events:
        rows = (asdict(event) | {"time_s": round(event.time_s, 6)} for event in events)
        contents["events"] = asdict(events[0]), rows
    for name, (columns, rows) in contents.items():
        with (staging / f"{name}.csv").open("wb") as file:
            write_csv(file, list(columns), rows, style="")
