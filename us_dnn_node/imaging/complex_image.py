"""The complex image: plain delay-and-sum before its envelope is taken."""

from dataclasses import replace

import numpy as np

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.methods import Method, Pass, taken_by
from us_dnn_node.imaging.papers.inputs import focused_echoes
from us_dnn_node.imaging.result import Result

_TINY = 1e-30  # This keeps the logarithm of a blank pixel finite.
_LOG_OF_ZERO = -200.0  # Its exponential is exactly 0 in single precision.


def with_iq(run: Pass, method: Method, geometry: Geometry, max_depth_m: float | None) -> Pass:
    """Add `iq` to each result, from the same waves and on the same pixels as its `bmode`.

    Rows are too far apart to follow the carrier, so it is taken out: the phase at range r is
    turned back by 4 pi r / wavelength.
    """
    limits = method.operating_range
    geometry, select = taken_by(limits, geometry)
    scan = limits.scan(geometry, max_depth_m) if limits else Scan.covering(geometry, max_depth_m)
    beamform = focused_echoes(DelayTable.of(geometry, scan))
    ranges_m = scan.range_m[:, None]
    carrier = np.exp(4j * np.pi * ranges_m / geometry.acquisition.wavelength_m).astype(np.complex64)

    def run_with_iq(frame: Frame) -> Result:
        result, echoes = run(frame), beamform(select(frame)) / carrier
        # Interpolating I and Q alone would darken the pixels between two of opposite phase.
        # The envelope is interpolated on a logarithmic scale, as `bmode` is.
        i, q = (scan.to_picture(np.ascontiguousarray(part)) for part in (echoes.real, echoes.imag))
        log_envelope = scan.to_picture(np.log(np.abs(echoes) + _TINY), _LOG_OF_ZERO)
        iq = np.exp(log_envelope + 1j * np.arctan2(q, i))
        return replace(result, iq=iq[: result.grid.rows].astype(np.complex64))

    return run_with_iq
