"""Reading a sweep from a bag."""

import math
from itertools import islice

from us_dnn_node.calibration.sweep import Sightings, sightings_in
from us_dnn_node.errors import InputError, naming
from us_dnn_node.geometry.pose import PoseHistory
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.progress import progress
from us_dnn_node.recordings.bags.reading import Bag, BagRecording
from us_dnn_node.recordings.losses import DamageError
from us_dnn_node.recordings.messages import read_pose, seconds

_MOST_FRAMES = 3000  # More would add time and no accuracy.


def read_sightings(frames: BagRecording, imager: Imager) -> Sightings:
    """Return the blobs in evenly spaced frames."""
    step, rows = math.ceil(len(frames) / _MOST_FRAMES), []
    chosen = islice(frames.readable(), 0, None, step)
    for index, frame in progress(chosen, "Frames", math.ceil(len(frames) / step)):
        with naming(frames.bag.path):
            result = imager(frame)
        rows += sightings_in(result.mask, result.grid, frames.stamps_s[index], result.outline_m)
    return Sightings.of(rows)


def read_path(bag: Bag, topic: str) -> tuple[PoseHistory, int]:
    """Return the valid poses, and how many others there were, such as a starting driver's NaN."""
    poses, problems = [], []
    for _, entry in bag.find(topic):
        try:
            message = entry.message()
        except DamageError:
            continue  # It is among the bag's losses.
        try:
            poses.append((seconds(message.header.stamp), read_pose(message)))
        except AttributeError:
            raise InputError(f"{bag.path}: {topic}: not a geometry_msgs/PoseStamped") from None
        except InputError as error:
            problems.append(str(error))
    if problems and not poses:
        raise InputError(f"{bag.path}: {topic}: no pose is valid; {problems[0]}")
    if not poses:
        raise InputError(f"{bag.path}: holds no {topic}; name the flange's pose with --pose-topic")
    return PoseHistory(poses), len(problems)
