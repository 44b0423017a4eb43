"""Several float32 values as one Numba value, which LLVM maps to the processor's vector registers.

Numba vectorises sums by itself but not the scan and search of a categorical draw. The order of
operations is fixed here, so the results are the same whatever the width of the registers.

The operators `+`, `-` and `*` work lane by lane. Every public function can be called only from
compiled code, and without its first parameter, which is Numba's typing context. None checks that an
index is within its array.
"""

import operator
from itertools import batched
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
"""How many lanes `repeat` makes, and the functions that search across lanes take."""
_INT = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int):
        self.width = width
        super().__init__(name=f"Lanes({width})")

    @property
    def in_llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType(), self.width)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Lanes) -> None:
        super().__init__(manager, numba_type, numba_type.in_llvm)


def _define_operator(function: Any, instruction: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        return a if isinstance(a, _Lanes) and a == b else None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _Lanes, _Lanes)(build)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _address(context: Any, builder: Any, array_type: Any, array: Any, first: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [first])


def _picked(builder: Any, a: Any, b: Any, sources: Any) -> Any:
    """Return these lanes of `a` followed by `b`."""
    sources = list(sources)
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, len(sources))(sources))


def _repeated(builder: Any, value: Any, width: int) -> Any:
    empty = ir.VectorType(value.type, width)(None)
    return _picked(builder, builder.insert_element(empty, value, _INT(0)), empty, [0] * width)


# Making lanes, and moving them to and from arrays.


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    """The same value in `WIDTH` lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeated(builder, args[0], WIDTH)

    return _Lanes(WIDTH)(types.float32), build


@intrinsic
def full_like(typing: Any, like: Any, value: Any) -> Any:
    """The same value in as many lanes as `like` has, or in one for each item if it is a tuple."""
    result = like if isinstance(like, _Lanes) else _Lanes(len(like))

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeated(builder, args[1], result.width)

    return result(like, types.float32), build


@intrinsic
def load(typing: Any, array: Any, first: Any, like: Any) -> Any:
    """As many elements as `like` has lanes, of a flattened array of float32 or of counts."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), like.width)
        address = builder.bitcast(_address(context, builder, array, *args[:2]), kind.as_pointer())
        values = builder.load(address, align=array.dtype.bitwidth // 8)
        if kind == like.in_llvm:
            return values
        return builder.sitofp(builder.zext(values, ir.VectorType(_INT, like.width)), like.in_llvm)

    return like(array, types.int64, like), build


@intrinsic
def store(typing: Any, array: Any, first: Any, lanes: Any) -> Any:
    """Write the lanes to a flattened array of float32, from element `first` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, lanes.in_llvm.as_pointer()), align=4)

    return types.none(array, types.int64, lanes), build


@intrinsic
def prefetch(typing: Any, array: Any, first: Any) -> Any:
    """Ask the processor to bring that element into its cache, without waiting for it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.none(array, types.int64), build


@intrinsic
def joined(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four equally wide values, end to end."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = _picked(builder, args[0], args[1], range(2 * a.width))
        right = _picked(builder, args[2], args[3], range(2 * a.width))
        return _picked(builder, left, right, range(4 * a.width))

    return _Lanes(4 * a.width)(a, a, a, a), build


@intrinsic
def quarters(typing: Any, lanes: Any) -> Any:
    """The four values that `joined` would make this of."""
    width = lanes.width // 4
    result = types.UniTuple(_Lanes(width), 4)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        runs = batched(range(lanes.width), width)
        parts = [_picked(builder, args[0], args[0], run) for run in runs]
        return context.make_tuple(builder, result, parts)

    return result(lanes), build


# Comparing, lane by lane.


def _selection(comparison: str, lanes: _Lanes) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *args[:2]), *args[2:])

    return lanes(lanes, lanes, lanes, lanes), build


@intrinsic
def if_equal(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a == b, and `otherwise` in the rest."""
    return _selection("==", a)


@intrinsic
def if_at_most(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a <= b, and `otherwise` in the rest."""
    return _selection("<=", a)


@intrinsic
def differing(typing: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which the two differ."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered("!=", *args), ir.IntType(a.width))
        return builder.zext(flags, ir.IntType(64))

    return types.int64(a, a), build


# Searching across `WIDTH` lanes.


@intrinsic
def without(typing: Any, lanes: Any, first: Any, place: Any) -> Any:
    """The lanes, which stand for the places from `first` on, with zero at `place` if it is one."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        numbers = ir.VectorType(_INT, WIDTH)(list(range(WIDTH)))
        places = builder.add(numbers, _repeated(builder, args[1], WIDTH))
        chosen = builder.icmp_signed("==", places, _repeated(builder, args[2], WIDTH))
        return builder.select(chosen, lanes.in_llvm(None), args[0])

    return lanes(_Lanes(WIDTH), types.int32, types.int32), build


@intrinsic
def running_sum(typing: Any, lanes: Any) -> Any:
    """In each lane, the sum of the lanes up to and including it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for shift in (1, 2, 4, 8):
            sources = (lane - shift if lane >= shift else WIDTH for lane in range(WIDTH))
            sums = builder.fadd(sums, _picked(builder, sums, lanes.in_llvm(None), sources))
        return sums

    return lanes(_Lanes(WIDTH)), build


@intrinsic
def last(typing: Any, lanes: Any) -> Any:
    """The value in the last lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _INT(WIDTH - 1))

    return types.float32(_Lanes(WIDTH)), build


@intrinsic
def first_above(typing: Any, lanes: Any, level: Any) -> Any:
    """The first lane whose value is above the level, or `WIDTH`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _repeated(builder, args[1], WIDTH))
        lane = builder.cttz(builder.bitcast(above, ir.IntType(WIDTH)), cgutils.false_bit)
        return builder.zext(lane, ir.IntType(64))

    return types.int64(_Lanes(WIDTH), types.float32), build
