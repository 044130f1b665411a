"""The papers' measures of a mask or an image. Images run from 0 to 1 over 60 dB."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB, amplitude

Pixels = NDArray[Any]

MS_SSIM_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_WINDOW, _SIGMA = 11, 1.5
_C1, _C2 = 0.01**2, 0.03**2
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
    return _ratio(amplitude(tissue).mean(), amplitude(tissue).std())


def gcnr(inside: Pixels, outside: Pixels) -> float:
    """Return one less the overlap of two regions' histograms."""
    a, b = (np.histogram(part, _GCNR_BINS, (0, 1))[0] / part.size for part in (inside, outside))
    return float(1 - np.minimum(a, b).sum())


def cnr_db(inside: Pixels, outside: Pixels) -> float:
    """Return the difference of two regions' mean grey levels over their RMS spread."""
    ratio = _ratio(
        abs(inside.mean() - outside.mean()), math.sqrt((inside.var() + outside.var()) / 2)
    )
    return 20 * math.log10(ratio) if ratio > 0 else math.nan


def psnr_db(image: Pixels, reference: Pixels) -> float:
    """Return the peak signal-to-noise ratio, or NaN if the images are equal."""
    return 10 * math.log10(_ratio(1, np.mean((image - reference) ** 2, dtype=np.float64)))


def mae(image: Pixels, reference: Pixels) -> float:
    """Return the mean absolute error."""
    return float(np.abs(image - reference).mean())


def cv_percent(values: ArrayLike) -> float:
    """Return the coefficient of variation of one measure over repeated frames."""
    values = np.asarray(values, np.float64)
    return 100 * _ratio(values.std(), abs(values.mean()))


def ms_ssim(image: Pixels, reference: Pixels) -> float:
    """Return the five-scale structural similarity of Wang et al. (2003).

    Its window needs 176 pixels a side, so a shorter side is first enlarged by a whole factor.
    """
    least, rim = _WINDOW * 2 ** (len(MS_SSIM_WEIGHTS) - 1), _WINDOW // 2
    size = [side * math.ceil(least / side) for side in image.shape[::-1]]
    a, b = (cv2.resize(picture.astype(np.float32), size) for picture in (image, reference))
    scales = []
    for _ in MS_SSIM_WEIGHTS:
        mean_a, mean_b, squares, product = (
            cv2.GaussianBlur(term, (_WINDOW, _WINDOW), _SIGMA)
            for term in (a, b, a * a + b * b, a * b)
        )
        both, each = mean_a * mean_b, mean_a**2 + mean_b**2
        structure = (2 * (product - both) + _C2) / (squares - each + _C2)
        scales.append(structure[rim:-rim, rim:-rim].mean())
        a, b = (
            cv2.resize(
                p[: len(p) // 2 * 2, : p.shape[1] // 2 * 2],
                None,
                fx=0.5,
                fy=0.5,
                interpolation=cv2.INTER_AREA,
            )
            for p in (a, b)
        )
    scales[-1] = (structure * (2 * both + _C1) / (each + _C1)).mean()
    return float(np.prod(np.maximum(scales, 0) ** np.array(MS_SSIM_WEIGHTS)))


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below > 1e-12 else math.nan
