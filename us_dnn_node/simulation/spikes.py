"""The simulator's inner loop: one spike on each element's trace for each echo."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, njit, types, uint32, uint64
from numba.extending import intrinsic

from us_dnn_node.simulation.scatterers import Floats

_CHUNK = 512  # So many scatterers' intermediate values stay in the first-level cache.


@intrinsic
def _add_pair(_: Any, target: Any, start: Any, source: Any, first: Any) -> Any:
    """`target[start : start + 2] += source[first : first + 2]`, as one addition."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def pair_in(number: int) -> Any:
            values = context.make_array(signature.args[number])(context, builder, args[number]).data
            place = builder.gep(values, [args[number + 1]])
            return builder.bitcast(place, ir.VectorType(ir.FloatType(), 2).as_pointer())

        total = builder.fadd(builder.load(pair_in(0), align=4), builder.load(pair_in(2), align=4))
        builder.store(total, pair_in(0), align=4)

    return types.void(target, types.uint64, source, types.uint64), emit


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def drop_spikes(
    x: Floats,
    z: Floats,
    outward: Floats,
    amplitude: Floats,
    elements: Floats,
    element_factor: tuple[np.float32, ...],
    spikes: Floats,
) -> None:
    """Add to `spikes`, which is waves x elements x time. All lengths are in spikes.

    `outward` and `amplitude` are waves x points. The waves share the way back to each element.
    The rows of `elements` are x, z, the sine and cosine of the normal, and a delay.
    Indices are unsigned, which spares a test for negative ones and lets the loops be vectorised.
    """
    slot = np.empty(_CHUNK, np.uint32)
    back, heard = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    shares = np.empty(2 * _CHUNK, np.float32)  # Each spike is shared between two samples.
    last = float32(spikes.shape[2] - 2)
    for e in range(elements.shape[1]):
        element_x, element_z = elements[0, e], elements[1, e]
        sine, cosine, delay = elements[2, e], elements[3, e], elements[4, e]
        for first in range(0, len(x), _CHUNK):
            count = uint32(min(_CHUNK, len(x) - first))
            for k in range(count):
                across, down = x[uint32(first) + k] - element_x, z[uint32(first) + k] - element_z
                distance = np.sqrt(across * across + down * down + float32(1e-3))
                nearness = float32(1) / distance
                facing = max((across * sine + down * cosine) * nearness, float32(0))
                factor, twice = float32(0), float32(2) * facing * facing - float32(1)
                for coefficient in element_factor:
                    factor = factor * twice + coefficient
                back[k], heard[k] = distance + delay, factor * facing * nearness
            for wave in range(len(spikes)):
                trace, sent, strength = spikes[wave, e], outward[wave], amplitude[wave]
                for k in range(count):
                    arrival = min(max(sent[uint32(first) + k] + back[k], float32(0)), last)
                    slot[k] = uint32(arrival)
                    whole = strength[uint32(first) + k] * heard[k]
                    late, pair = whole * (arrival - np.floor(arrival)), uint64(2) * uint64(k)
                    shares[pair], shares[pair + uint64(1)] = whole - late, late
                for k in range(count):
                    _add_pair(trace, slot[k], shares, uint64(2) * uint64(k))
