"""The scanner's receive chain: thermal noise, time-gain and a 16-bit converter."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d

_FULL_SCALE = 32767


def rms_by_time(rf: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the smoothed echo level of each sample: the inverse of an ideal time-gain."""
    return np.asarray(np.sqrt(gaussian_filter1d((rf**2).mean(axis=1), len(rf) / 12)))


def digitise(
    rf: NDArray[np.float32], rng: np.random.Generator, *, noise_rms: float, gain: ArrayLike
) -> NDArray[np.int16]:
    """Add white noise, amplify by one gain or one per sample, then round and clip."""
    signal = rng.standard_normal(rf.shape, np.float32)
    signal *= np.float32(noise_rms)
    signal += rf
    signal *= np.asarray(gain, np.float32).reshape(-1, 1)
    return np.rint(signal.clip(-_FULL_SCALE, _FULL_SCALE, out=signal), out=signal).astype(np.int16)
