"""The papers' measures of a mask or an image. Images run from 0 to 1 over 60 dB."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB, amplitude

Pixels = NDArray[Any]

MS_SSIM_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
"""These, the window and the two stabilisers are those of Wang et al. (2003)."""
_WINDOW = (11, 11)
_WINDOW_SIGMA = 1.5
_LUMINANCE_STABILISER = 0.01**2
_STRUCTURE_STABILISER = 0.03**2
_EVEN_TISSUE_DB = 0.05  # The labels' rounding varies less than this, and any structure more.
_GCNR_BINS = round(DYNAMIC_RANGE_DB)  # Finer bins would flatter a small region.


def dice(found: Pixels, true: Pixels) -> float:
    """Return the Dice coefficient; two empty masks agree fully."""
    total = np.count_nonzero(found) + np.count_nonzero(true)
    return 2 * np.count_nonzero(np.logical_and(found, true)) / total if total else 1.0


def touched(regions: Pixels, by: Pixels) -> list[bool]:
    """Return, for each connected region of one mask, whether the other overlaps it."""
    count, labels = cv2.connectedComponents(regions.astype(np.uint8))
    return [bool(n) for n in np.bincount(labels[by > 0], minlength=count)[1:]]


def contrast_db(inside: Pixels, outside: Pixels) -> float:
    """Return the ratio of two regions' mean uncompressed amplitudes."""
    return 20 * math.log10(amplitude(inside).mean() / amplitude(outside).mean())


def snr(tissue: Pixels) -> float:
    """Return the mean over the standard deviation of uncompressed amplitudes: 1.91 in speckle."""
    return ratio(amplitude(tissue).mean(), amplitude(tissue).std())


def gcnr(inside: Pixels, outside: Pixels) -> float:
    """Return one less the overlap of two regions' histograms."""
    a, b = (np.histogram(part, _GCNR_BINS, (0, 1))[0] / part.size for part in (inside, outside))
    return float(1 - np.minimum(a, b).sum())


def cnr_db(inside: Pixels, outside: Pixels) -> float:
    """Return the difference of two regions' mean grey levels over their RMS spread."""
    cnr = ratio(abs(inside.mean() - outside.mean()), rms([inside.std(), outside.std()]))
    return 20 * math.log10(cnr) if cnr > 0 else math.nan


def psnr_db(image: Pixels, reference: Pixels) -> float:
    """Return the peak signal-to-noise ratio, or NaN if the images are equal."""
    return 10 * math.log10(ratio(1, np.mean((image - reference) ** 2, dtype=np.float64)))


def mae(image: Pixels, reference: Pixels) -> float:
    """Return the mean absolute error."""
    return float(np.abs(image - reference).mean())


def detrended_correlation(image: Pixels, truth: Pixels, where: Pixels) -> float:
    """Return Pearson's r over the pixels in `where`, after each row's mean is taken from both.

    The rows' means are the trend with depth, which any image follows without showing any tissue.
    `truth` is in dB. Even tissue gives NaN, as there is nothing in it to correlate with.
    """
    counts = np.maximum(where.sum(axis=1, keepdims=True), 1)
    a, b = (
        (values - values.sum(axis=1, keepdims=True, where=where) / counts)[where]
        for values in (image.astype(np.float64), truth.astype(np.float64))
    )
    return ratio(a @ b, math.sqrt((a @ a) * (b @ b))) if rms(b) > _EVEN_TISSUE_DB else math.nan


def cv_percent(values: ArrayLike) -> float:
    """Return the coefficient of variation of one measure over repeated frames."""
    values = np.asarray(values, np.float64)
    return 100 * ratio(values.std(), abs(values.mean()))


def ms_ssim(image: Pixels, reference: Pixels) -> float:
    """Return the five-scale structural similarity of Wang et al. (2003).

    Its window needs 176 pixels a side, so a shorter side is first enlarged by a whole factor.
    """
    least, rim = _WINDOW[0] * 2 ** (len(MS_SSIM_WEIGHTS) - 1), _WINDOW[0] // 2
    size = [side * math.ceil(least / side) for side in image.shape[::-1]]
    a, b = (cv2.resize(picture.astype(np.float32), size) for picture in (image, reference))
    scales = []
    for _ in MS_SSIM_WEIGHTS:
        mean_a, mean_b, squares, product = (
            cv2.GaussianBlur(term, _WINDOW, _WINDOW_SIGMA) for term in (a, b, a * a + b * b, a * b)
        )
        both, each = mean_a * mean_b, mean_a**2 + mean_b**2
        structure = 2 * (product - both) + _STRUCTURE_STABILISER
        structure /= squares - each + _STRUCTURE_STABILISER
        scales.append(structure[rim:-rim, rim:-rim].mean())
        a, b = _halved(a), _halved(b)
    luminance = (2 * both + _LUMINANCE_STABILISER) / (each + _LUMINANCE_STABILISER)
    scales[-1] = (structure * luminance).mean()
    return float(np.prod(np.maximum(scales, 0) ** np.array(MS_SSIM_WEIGHTS)))


def _halved(image: Pixels) -> Pixels:
    """Return the mean of each whole block of 2 x 2 pixels."""
    rows, columns = (side // 2 for side in image.shape)
    return image[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2).mean(axis=(1, 3))


def rms(values: ArrayLike) -> float:
    """Return the root mean square, or NaN if there are no values. Huge values do not overflow."""
    return ratio(np.hypot.reduce(np.abs(values)), math.sqrt(np.size(values)))


def ratio(above: float, below: float) -> float:
    """Divide, or return NaN if the divisor is nothing."""
    return float(above / below) if below > 1e-12 else math.nan
