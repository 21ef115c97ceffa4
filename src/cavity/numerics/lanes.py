"""Eight floats as one value inside a kernel, for loops too short for the compiler to vectorise well.

Lanes mix with numbers in +, -, *, /, min and max. The compiler maps them to the processor's vector registers.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from cavity.numerics.arrays import Floats
from cavity.numerics.jit import inlined_in_order
from cavity.numerics.random import ONE_BITS, SPLITMIX_ROUNDS, SPLITMIX_STEP

WIDTH = 8
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_SINGLES = ir.VectorType(ir.FloatType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSED = ("contract",)
# Adding this rounds to an integer and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(7, -1, -1))


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no lanes straddle two."""
    room = np.zeros(np.prod(shape) + WIDTH)
    return room[-room.ctypes.data // 8 % WIDTH :][: np.prod(shape)].reshape(shape)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES([0] * WIDTH))


def _define(function: Any, generate: Callable[[Any, Any, Any], Any]) -> None:
    def typer(first: Any, second: Any) -> Any:
        return _LANES if _LANES in (first, second) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (_as_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        return generate(builder, first, second)

    type_callable(function)(lambda _: typer)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(lower)


for _add in (operator.add, operator.iadd):
    _define(_add, lambda builder, x, y: builder.fadd(x, y, flags=_FUSED))
for _multiply in (operator.mul, operator.imul):
    _define(_multiply, lambda builder, x, y: builder.fmul(x, y, flags=_FUSED))
_define(operator.sub, lambda builder, x, y: builder.fsub(x, y, flags=_FUSED))
_define(operator.truediv, lambda builder, x, y: builder.fdiv(x, y))
_define(min, lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))
_define(max, lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kinds = signature.args
    table = context.make_array(kinds[0])(context, builder, values[0])
    line, first = (context.cast(builder, values[k], kinds[k], types.intp) for k in (1, 2))
    offset = builder.add(builder.mul(line, cgutils.unpack_tuple(builder, table.shape)[1]), first)
    return builder.bitcast(builder.gep(table.data, [offset]), _VECTOR.as_pointer())


def _load(_: Any, table: Any, line: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        if table.dtype == types.float64:
            return builder.load(address, align=8, typ=_VECTOR)
        return builder.fpext(
            builder.load(builder.bitcast(address, _SINGLES.as_pointer()), align=4, typ=_SINGLES), _VECTOR
        )

    return _LANES(table, line, first), generate


def _store(_: Any, table: Any, line: Any, first: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _as_vector(context, builder, values[3], value)
        builder.store(vector, _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(table, line, first, value), generate


def _filled(_: Any, value: Any) -> Any:
    return _LANES(value), lambda context, builder, _, values: _as_vector(context, builder, values[0], value)


def _total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = values[0]
        for stride in (4, 2, 1):
            partners = _INDICES([lane ^ stride for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(lanes), generate


load = intrinsic(_load)
"""`table[line, first : first + WIDTH]` of a contiguous table of float64 or float32. Nothing is checked."""
store = intrinsic(_store)
"""The reverse, for float64, of lanes or of one number."""
filled = intrinsic(_filled)
total = intrinsic(_total)


def _comparison(relation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (_as_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        holds = builder.fcmp_ordered(relation, first, second)
        return builder.select(holds, _VECTOR([1.0] * WIDTH), _VECTOR([0.0] * WIDTH))

    return intrinsic(lambda _, first, second: (_LANES(first, second), generate))


def _gather(_: Any, values: Any, positions: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        indices, found = builder.fptosi(arguments[1], _INDICES), _VECTOR(ir.Undefined)
        for lane in map(ir.IntType(32), range(WIDTH)):
            value = builder.load(builder.gep(data, [builder.extract_element(indices, lane)]))
            found = builder.insert_element(found, value, lane)
        return found

    return _LANES(values, positions), generate


def _uniforms(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_BITS(ir.Undefined), values[0], ir.IntType(32)(0))
        places = builder.add(builder.shuffle_vector(first, first, _INDICES([0] * WIDTH)), _BITS(list(range(WIDTH))))
        bits = builder.mul(places, _BITS([SPLITMIX_STEP] * WIDTH))
        for shift, multiplier in SPLITMIX_ROUNDS:
            bits = builder.xor(bits, builder.lshr(bits, _BITS([shift] * WIDTH)))
            bits = builder.mul(bits, _BITS([multiplier] * WIDTH))
        bits = builder.or_(builder.lshr(bits, _BITS([12] * WIDTH)), _BITS([ONE_BITS | 1] * WIDTH))
        return builder.fsub(builder.bitcast(bits, _VECTOR), _VECTOR([1.0] * WIDTH))

    return _LANES(types.int64), generate


def _power_of_two(_: Any, rounded: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        exponents = builder.add(builder.bitcast(values[0], _BITS), _BITS([1023] * WIDTH))
        return builder.bitcast(builder.shl(exponents, _BITS([52] * WIDTH)), _VECTOR)

    return _LANES(rounded), generate


exceeds, equals = _comparison(">"), _comparison("==")
"""1 in the lanes where it holds, and 0 elsewhere."""
gather = intrinsic(_gather)
"""`values[positions]` of a contiguous array of float64, for whole numbers below 2^31. Nothing is checked."""
uniforms = intrinsic(_uniforms)
"""To nine digits, `random.uniform` at this counter and the next seven."""
_two_to_the = intrinsic(_power_of_two)


@inlined_in_order
def rough_exp(x: Lanes) -> Lanes:
    """e^x to eight digits, for x up to 700. Below -700 it stays at e^-700."""
    x = max(x, -700.0)
    rounded = x * (1 / math.log(2)) + _ROUNDER
    rest, series = x - (rounded - _ROUNDER) * math.log(2), filled(_EXP_SERIES[0])
    for coefficient in _EXP_SERIES[1:]:
        series = series * rest + coefficient
    return series * _two_to_the(rounded)
