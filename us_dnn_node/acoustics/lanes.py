"""A run of float32 values that a numba kernel adds and multiplies as if it were one number.

numba vectorises only innermost loops, so a row of running sums would live in memory. Lanes
stay in registers, of whatever width the CPU has. As elsewhere in numba, no index is checked.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 16  # These fill one cache line, and the widest register that a CPU has.

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """Return zeros that start on a cache line. Lanes that straddle two lines load half as fast."""
    count = math.prod(shape)
    spare = np.zeros(count + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + count].reshape(shape)


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """`spread(value)` puts one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), emit


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`load(array, start)` reads `array.flat[start : start + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _lanes(_floats(array), types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """`store(array, start, values)` writes `array.flat[start : start + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(_floats(array), types.intp, _lanes), emit


@intrinsic
def gather(_: Any, array: Any, starts: Any, first: Any) -> Any:
    """`gather(array, starts, first)` reads four values in a row for each lane.

    It returns four runs of lanes. Lane n of run k is `array.flat[starts[first + n] + k]`.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def shuffle(left: Any, right: Any, picks: Any) -> Any:
            order = ir.VectorType(ir.IntType(32), len(picks))(list(picks))
            return builder.shuffle_vector(left, right, order)

        values, indices = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:2], args, strict=False)
        )
        four = ir.VectorType(ir.FloatType(), 4).as_pointer()
        quads = []
        for lane in range(LANES):
            start = builder.load(builder.gep(indices, [builder.add(args[2], args[2].type(lane))]))
            quads.append(builder.load(builder.bitcast(builder.gep(values, [start]), four), align=4))
        # Four runs hold every fourth lane's values. Two rounds of interleaving transpose them.
        halves = [shuffle(quads[n], quads[n + 4], range(8)) for n in (0, 1, 2, 3, 8, 9, 10, 11)]
        a, b, c, d = (shuffle(halves[n], halves[n + 4], range(LANES)) for n in range(4))
        low = [group + pick for group in range(0, LANES, 4) for pick in (0, LANES, 1, LANES + 1)]
        high = [pick + 2 for pick in low]
        pairs = [(shuffle(a, c, picks), shuffle(b, d, picks)) for picks in (low, high)]
        runs = [shuffle(*pair, picks) for pair in pairs for picks in (low, high)]
        return context.make_tuple(builder, signature.return_type, runs)

    indices = starts.copy(dtype=types.int32, layout="C")
    return types.UniTuple(_lanes, 4)(_floats(array), indices, types.intp), emit


def _floats(array: Any) -> Any:
    """Return the only kind of array that lanes fit, so that numba refuses any other."""
    return array.copy(dtype=types.float32, layout="C")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda context, builder, signature, args: getattr(builder, instruction)(*args)
    )


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
