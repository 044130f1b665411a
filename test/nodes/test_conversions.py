"""Values through real ROS messages, both live and as a bag holds them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from us_dnn_msgs.msg import ChannelFrame
from us_dnn_msgs.msg import Wave as WaveMessage

from us_dnn_node import Acquisition, Frame, InputError
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.imaging.blobs import Blob
from us_dnn_node.imaging.result import Result
from us_dnn_node.nodes.common.conversions import deserialised_frame, frame_message, info_message
from us_dnn_node.recordings import messages
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import FRAMES, decode, encode, our_topic

CURVED = Acquisition(fs=20e6, fc=5e6, pitch=3e-4, radius=0.05)
WAVES = (
    Wave(angle_rad=-0.1, delay_s=1e-6),
    Wave(source_distance_m=0.01, weights=(0.5,) * 16),
    Wave(angle_rad=0.1, receiving=(0, 1, 2, 3, 8, 9)),
)
FRAME = Frame(np.arange(3 * 64 * 16, dtype=np.int16).reshape(3, 64, 16), CURVED, waves=WAVES)


@pytest.fixture(params=["live", "bag"])
def sent(request):
    def send(topic, message):
        data = serialize_message(message)
        if request.param == "live":
            return deserialize_message(data, type(message))
        return decode(our_topic(topic), data)

    return send


def test_a_frame_keeps_its_array_and_its_waves(sent):
    frame = messages.frame_from_fields(sent(FRAMES, frame_message(FRAME)))
    assert frame.geometry == FRAME.geometry
    assert (frame.samples == FRAME.samples).all()


def test_the_same_waves_are_built_only_once(sent):
    first, second = (messages.frame_from_fields(sent(FRAMES, frame_message(FRAME))) for _ in "12")
    assert first.waves is second.waves


@pytest.mark.parametrize(
    ("wave", "problem"),
    [
        ({"angle_rad": 30.0}, r"waves\[1\]: angle_rad"),
        ({"delay_s": float("nan")}, r"waves\[1\]: delay_s"),
        ({"weights": [0.5] * 15}, r"waves\[1\]: weights"),
        ({"element_delays_s": [0.0] * 15}, "element_delays_s: 15 are given for 16"),
        ({"element_delays_s": [0.0, 1e-6] * 8}, "element_delays_s: .* nearest plane or diverging"),
        ({"element_delays_s": [0.0] * 16, "angle_rad": 0.1}, "element_delays_s: it replaces"),
        ({"receiving": [16]}, r"waves\[1\]: receiving"),
    ],
)
def test_a_bad_wave_is_named_with_its_field(sent, wave, problem):
    message = frame_message(FRAME)
    message.waves = [WaveMessage(), WaveMessage(**wave), WaveMessage(angle_rad=0.1)]
    with pytest.raises(InputError, match=problem):
        messages.frame_from_fields(sent(FRAMES, message))


def test_waves_given_by_their_delays_are_fitted_and_inverted_pairs_are_summed(sent):
    true = Wave(angle_rad=0.2, source_distance_m=0.01, delay_s=2e-6)
    delays_s = true.element_delays_s(FRAME.geometry.array, 1540).tolist()
    message = frame_message(FRAME.only_waves([0, 1]))
    message.waves = [WaveMessage(element_delays_s=delays_s, weights=[w] * 16) for w in (1.0, -1.0)]
    frame = messages.frame_from_fields(sent(FRAMES, message))
    (wave,) = frame.waves
    assert wave.source_m == pytest.approx(true.source_m, abs=1e-6)
    assert wave.delay_s == pytest.approx(true.delay_s, abs=1e-10)
    assert (frame.samples[0] == FRAME.samples[:2].sum(axis=0)).all()


def test_a_frame_that_rclpy_serialised_is_refused_if_much_follows_it():
    with pytest.raises(InputError, match="damaged"):
        decode(our_topic(FRAMES), serialize_message(frame_message(FRAME)) + bytes(64))


@pytest.mark.parametrize("shape", [(17, 9), (18, 9), (16, 8)])
@pytest.mark.parametrize("frame_id", ["", "probe"])
def test_a_frame_in_the_released_form_gets_todays_fields(shape, frame_id):
    released = Bag(Path(__file__).parents[1] / "fixtures/bags/first_format").frame_entries[0].topic
    frame = Frame(np.ones(shape, np.int16), CURVED.changed(radius_m=0))
    fields = messages.frame_to_fields(frame) | {"header": {"frame_id": frame_id}, "counter": 7}
    today = encode(our_topic(FRAMES), fields)
    old = encode(released, {k: v for k, v in fields.items() if k not in ("radius_m", "waves")})
    assert messages.with_todays_fields(old + b"\xff" * (-len(old) % 4)) == today
    assert messages.with_todays_fields(today) is today
    assert deserialised_frame(old).counter == 7
    with pytest.raises(InputError, match="cut short"):
        deserialised_frame(old[:-1])


def test_the_info_carries_a_results_sector_regions_and_contact(sent):
    pixels, grid = np.zeros((8, 8), np.float32), Grid(8, 8, -1e-3, 0.0, 3e-4, 2e-4)
    result = Result(
        pixels,
        None,
        pixels,
        grid,
        regions=(Blob(1e-3, 0.02, 1e-5, kind="cyst", confidence=0.25, marked=False),),
        contact=(0.0, 0.5, 1.0),
        outline_m=((0.0, 0.0), (-0.0625, 0.125), (0.0625, 0.125)),
        wave_count=3,
    )
    info = sent("us/image_info", info_message(result, ChannelFrame(counter=7)))
    assert (info.counter, info.wave_count, messages.read_grid(info)) == (7, 3, grid)
    assert messages.read_regions(info) == result.regions
    assert messages.read_contact(info) == result.contact
    assert messages.read_outline(info) == result.outline_m

    info = sent("us/image_info", info_message(replace(result, contact=(np.nan,)), ChannelFrame()))
    with pytest.raises(InputError, match="contact"):
        messages.read_contact(info)
