"""Small bags in the layouts of other recorders."""

import sqlite3

import numpy as np
from mcap.writer import CompressionType, Writer

from us_dnn_node import Acquisition, Frame
from us_dnn_node.recordings.bags.reading import BagRecording
from us_dnn_node.recordings.bags.topics import FRAMES, encode, our_topic
from us_dnn_node.recordings.messages import frame_to_fields

SETTINGS = Acquisition(fs=20e6, fc=5e6, pitch=3e-4)
TOPIC = our_topic(FRAMES)


def numbered(index):
    return Frame(np.full((32, 8), index, np.int16), SETTINGS)


def numbers(path):
    return [int(frame.samples[0, 0]) for frame in BagRecording(path)]


def readable(path):
    """Return the numbers of the frames that can be read, and the losses stated."""
    frames = BagRecording(path)
    return [int(frame.samples[0, 0]) for _, frame in frames.readable()], frames.losses


def frame_bytes(index):
    header = {"stamp": {"sec": 100 + index}}
    return encode(TOPIC, frame_to_fields(numbered(index)) | {"header": header})


def write_pose(bag, name, time_s, position_m, quaternion_xyzw):
    position = dict(zip("xyz", position_m, strict=True))
    orientation = dict(zip("xyzw", quaternion_xyzw, strict=True))
    bag.write(name, time_s, pose={"position": position, "orientation": orientation})


def write_mcap(path, indices, pack=bytes, **options):
    """Unless the options say otherwise, each frame has a chunk of its own."""
    writer = Writer(str(path), **{"chunk_size": 1, "compression": CompressionType.NONE} | options)
    writer.start("ros2")
    schema = writer.register_schema(TOPIC.kind, "ros2msg", TOPIC.definition.encode())
    channel = writer.register_channel(TOPIC.name, "cdr", schema)
    for index in indices:
        writer.add_message(channel, index + 1, pack(frame_bytes(index)), index + 1)
    writer.finish()
    return path


def write_db3(path, messages):
    """Write (topic, receive time, bytes) as Humble does, with no definitions."""
    database, topic_ids = sqlite3.connect(path), {}
    database.executescript(
        "PRAGMA synchronous = OFF; CREATE TABLE topics(id, name, type);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);"
    )
    for topic, time_ns, data in messages:
        if topic not in topic_ids:
            topic_ids[topic] = len(topic_ids) + 1
            row = [topic_ids[topic], topic.name, topic.kind]
            database.execute("INSERT INTO topics VALUES (?, ?, ?)", row)
        row = [topic_ids[topic], time_ns, data]
        database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
    database.commit()
    database.close()
    return path


def frames_db3(path, indices):
    return write_db3(path, [(TOPIC, index + 1, frame_bytes(index)) for index in indices])
