"""Summing each wave with its inverted twin, which cancels the pulse and leaves its harmonic."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition, Frame
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.errors import InputError

_SEQUENCES_KEPT = 8  # A scanner changes between only a few sequences.
_LEAST_SAMPLES_PER_CYCLE = 4.4  # Two for the harmonic, two for Nyquist, and a tenth to spare.
_MEASURED_CHANNELS = 8  # They show the spectrum as well as all would, in a fraction of the time.
_HALF_OCTAVE = 2**0.5


def sum_inverted_pairs(frame: Frame) -> Frame:
    """Return the harmonic frame if the waves are pulse-inversion pairs, or else the same frame.

    The sums are floating point, so integers cannot overflow. The centre frequency becomes the
    second harmonic's, whether the frame stated that or the frequency that was sent.
    """
    if not any(wave.weights for wave in frame.waves):
        return frame
    pairs = inverted_pairs(frame.waves)
    if not pairs:
        return frame
    kind = np.result_type(frame.samples.dtype, np.float32)
    sums = np.empty((len(pairs), *frame.samples.shape[1:]), kind)
    for out, (first, second) in zip(sums, pairs, strict=True):
        np.add(frame.samples[first], frame.samples[second], out=out, dtype=kind)
    waves = [frame.waves[first] for first, _ in pairs]
    waves = [wave.changed(weights=np.abs(wave.weights)) for wave in waves]
    acquisition = frame.acquisition
    if _states_the_sent_frequency(acquisition, *(frame.samples[number] for number in pairs[0])):
        acquisition = acquisition.changed(center_freq_hz=2 * acquisition.center_freq_hz)
    return Frame.of_waves(sums, acquisition, waves)


@lru_cache(_SEQUENCES_KEPT)
def inverted_pairs(waves: tuple[Wave, ...]) -> tuple[tuple[int, int], ...]:
    """Return the numbers of the waves that are alike but for the sign of their weights."""
    element_count = max((len(wave.weights) for wave in waves), default=0)
    waiting: list[tuple[int, Wave]] = []
    pairs = []
    for number, wave in enumerate(waves):
        twin = next((each for each in waiting if each[1] == wave), None)
        if twin is None:
            inverted = wave.changed(weights=np.negative(wave.weights or [1] * element_count))
            waiting.append((number, inverted))
        elif element_count:
            waiting.remove(twin)
            pairs.append((twin[0], number))
    if pairs and waiting:
        raise InputError(
            f"weights: waves {pairs[0][0]} and {pairs[0][1]} are a pulse-inversion pair, but wave "
            f"{waiting[0][0]} has no inverted twin; send every wave as a pair, or take one wave"
        )
    return tuple(sorted(pairs))


def _states_the_sent_frequency(
    acquisition: Acquisition, first: NDArray[Any], second: NDArray[Any]
) -> bool:
    """Return whether the centre frequency is the pulse's own, rather than its harmonic's.

    Scanners state either. IQ was mixed down by the one that is wanted. RF shows which it is,
    because the difference of a pair holds only the frequency that was sent.
    """
    stated_hz = acquisition.center_freq_hz
    if np.iscomplexobj(first):
        return acquisition.demod_freq_hz > _HALF_OCTAVE * stated_hz
    if acquisition.sampling_freq_hz < _LEAST_SAMPLES_PER_CYCLE * stated_hz:
        return False  # The samples could not hold twice the stated frequency.
    step = max(first.shape[1] // _MEASURED_CHANNELS, 1)
    difference = np.subtract(first[:, ::step], second[:, ::step], dtype=float)
    power = (abs(np.fft.rfft(difference, axis=0)) ** 2).sum(axis=1)
    freq_hz = np.fft.rfftfreq(len(difference), 1 / acquisition.sampling_freq_hz)
    edges_hz = stated_hz / _HALF_OCTAVE * np.array([0.5, 1, 2])
    (near_half, near_stated), _ = np.histogram(freq_hz, edges_hz, weights=power)
    return bool(near_stated > near_half)
