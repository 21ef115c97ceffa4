"""Eight floats as one value inside a kernel, for loops too short for the compiler to vectorise well.

Lanes mix with numbers in +, -, *, /, min and max. The compiler maps them to the processor's vector registers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from cavity.numerics.arrays import Floats

WIDTH = 8
Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_FUSED = ("contract",)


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
        return builder.load(_address(context, builder, signature, values), align=8, typ=_VECTOR)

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
"""`table[line, first : first + WIDTH]` of a contiguous table of float64. Nothing is checked."""
store = intrinsic(_store)
"""The reverse, of lanes or of one number."""
filled = intrinsic(_filled)
total = intrinsic(_total)
