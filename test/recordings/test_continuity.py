"""Telling a frozen scanner's frames from new ones."""

import numpy as np
import pytest

from us_dnn_node.recordings.continuity import RepeatDetector, fingerprint


def mark_of(samples):
    return fingerprint(memoryview(samples.tobytes()), *samples.shape[-2::-1])


def noise(seed, shape=(600, 64), kind=np.int16):
    return np.random.default_rng(seed).integers(-1, 2, shape).astype(kind)


def verdicts(marks, counters=None, **options):
    detector = RepeatDetector()
    pairs = zip(marks, counters or range(len(marks)), strict=True)
    return [detector.is_old(mark, counter, **options) for mark, counter in pairs]


@pytest.mark.parametrize("kind", [np.int16, np.float32])
@pytest.mark.parametrize("shape", [(600, 64), (301, 63), (6, 5)])
def test_faint_noise_in_a_few_rows_tells_frames_apart(shape, kind):
    marks = set()
    for seed in range(300):
        samples = np.zeros(shape, kind)  # A blank start, and zero padding.
        samples[shape[0] // 2 - 3 : shape[0] // 2 + 3] = noise(seed, (6, shape[1]), kind)
        marks.add(mark_of(samples))
    assert len(marks) == 300


def test_the_same_echoes_in_another_place_are_another_frame():
    samples = np.pad(noise(0, (100, 32)), [(200, 200), (16, 16)])
    moved = [np.roll(samples, (down, across), (0, 1)) for down in range(20) for across in (0, 4, 8)]
    assert len(set(map(mark_of, moved))) == len(moved)


def test_each_wave_may_have_its_own_time_tag_and_each_wave_counts():
    waves = noise(0, (3, 200, 64))
    tagged, changed = waves.copy(), waves.copy()
    tagged[:, :2] = 12345
    changed[2, 100, 5] += 1
    assert mark_of(tagged) == mark_of(waves) != mark_of(changed)


def test_a_new_time_tag_does_not_make_a_new_frame():
    tagged = noise(0)
    tagged[:2] = 12345
    assert mark_of(tagged) == mark_of(noise(0))


@pytest.mark.parametrize("length", [1, 3, 20_000])
def test_a_loop_is_frozen_from_its_second_lap_until_a_new_frame(length):
    found = verdicts([*range(length)] * 2 + [-5])
    assert found == [False] * length + [True] * length + [False]


def test_frames_that_were_lost_in_the_first_lap_do_not_pass_as_new():
    counters = [count for count in range(200) if count >= 100 or count % 3 != 1]
    found = verdicts([count % 100 for count in counters] + [-5], [*counters, 200])
    assert found[-101:] == [True] * 100 + [False]


def test_a_scanner_is_believed_again_even_if_frames_keep_being_lost():
    assert not any(verdicts([0, 0, *range(1, 100)], [0, 1, *range(3, 201, 2)])[40:])


def test_a_replay_may_loop():
    assert verdicts([1, 2, 1, 2, 2], replayed=True) == [False] * 4 + [True]


def test_memory_is_bounded():
    assert not any(verdicts([*range(40_000), 0]))
