"""From echo power to the grey levels of every image here, and back."""

import numpy as np
from numpy.typing import NDArray

DYNAMIC_RANGE_DB = 60.0


def log_compress(power: NDArray[np.floating]) -> NDArray[np.float32]:
    """Return 0 to 1 over the dynamic range below the peak."""
    relative = np.maximum(power / (power.max() or 1), 10 ** (-DYNAMIC_RANGE_DB / 10))
    return (1 + np.log10(relative) * (10 / DYNAMIC_RANGE_DB)).clip(0, 1).astype(np.float32)


def amplitude(image: NDArray[np.floating]) -> NDArray[np.float64]:
    """Undo `log_compress`, as far as the envelope."""
    return 10 ** ((image.astype(np.float64) - 1) * DYNAMIC_RANGE_DB / 20)
