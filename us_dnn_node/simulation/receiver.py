"""The scanner's receive chain: thermal noise, time-gain and a 16-bit converter."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d

FULL_SCALE = 32767  # The largest value of a 16-bit converter.


def rms_by_time(rf: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the smoothed echo level of each sample: the inverse of an ideal time-gain."""
    return np.asarray(np.sqrt(gaussian_filter1d((rf**2).mean(axis=1), len(rf) / 12)))


def white_noise(
    shape: tuple[int, ...], rms: float, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Return Gaussian noise."""
    return rng.standard_normal(shape, np.float32) * np.float32(rms)


def digitise(rf: NDArray[np.float32], gain: ArrayLike) -> NDArray[np.int16]:
    """Amplify by one gain or one per sample, then clip and round."""
    signal = rf * np.asarray(gain, np.float32).reshape(-1, 1)
    return np.rint(signal.clip(-FULL_SCALE, FULL_SCALE, out=signal), out=signal).astype(np.int16)
