"""Sixteen float32 values as one Numba value, which LLVM maps to the processor's vector registers.

Numba vectorises sums by itself but not the scan and search of a categorical draw. The order of
operations is fixed here, so the results are the same whatever the width of the registers.

Every public function here can be called only from compiled code, and without its first parameter,
which is Numba's typing context. None checks that an index is within its array.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_LANES = _LanesType()


def _address(context: Any, builder: Any, array_type: Any, array: Any, first: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [first])


def _repeated(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), None)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT(0)), empty, _INTS(None))


def _vector(context: Any, builder: Any, array_type: Any, array: Any, first: Any) -> Any:
    kind = ir.VectorType(context.get_data_type(array_type.dtype), WIDTH)
    address = builder.bitcast(
        _address(context, builder, array_type, array, first), kind.as_pointer()
    )
    return builder.load(address, align=array_type.dtype.bitwidth // 8)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


@intrinsic
def load(typing: Any, array: Any, first: Any) -> Any:
    """Sixteen elements from `first` on, of a contiguous array of float32 or of counts, as flat."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = _vector(context, builder, array, *args)
        if values.type == _FLOATS:
            return values
        whole = values if values.type == _INTS else builder.zext(values, _INTS)
        return builder.sitofp(whole, _FLOATS)

    return _LANES(array, types.int64), build


@intrinsic
def store(typing: Any, array: Any, first: Any, lanes: Any) -> Any:
    """Write the lanes to a contiguous array of float32, from element `first` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return types.none(array, types.int64, _LANES), build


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
def repeat(typing: Any, value: Any) -> Any:
    """The same value in every lane."""
    return _LANES(types.float32), lambda context, builder, _, args: _repeated(builder, args[0])


@intrinsic
def add(typing: Any, a: Any, b: Any) -> Any:
    """The sum in each lane."""
    return _LANES(_LANES, _LANES), lambda context, builder, _, args: builder.fadd(*args)


@intrinsic
def subtract(typing: Any, a: Any, b: Any) -> Any:
    """The difference in each lane."""
    return _LANES(_LANES, _LANES), lambda context, builder, _, args: builder.fsub(*args)


@intrinsic
def multiply(typing: Any, a: Any, b: Any) -> Any:
    """The product in each lane."""
    return _LANES(_LANES, _LANES), lambda context, builder, _, args: builder.fmul(*args)


@intrinsic
def without(typing: Any, lanes: Any, first: Any, place: Any) -> Any:
    """The lanes, which stand for the places from `first` on, with zero at `place` if it is one."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = builder.add(_INTS(list(range(WIDTH))), _repeated(builder, args[1]))
        chosen = builder.icmp_signed("==", places, _repeated(builder, args[2]))
        return builder.select(chosen, _FLOATS(None), args[0])

    return _LANES(_LANES, types.int32, types.int32), build


@intrinsic
def running_sum(typing: Any, lanes: Any) -> Any:
    """In each lane, the sum of the lanes up to and including it."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for shift in (1, 2, 4, 8):
            sources = _INTS([lane - shift if lane >= shift else WIDTH for lane in range(WIDTH)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, _FLOATS(None), sources))
        return sums

    return _LANES(_LANES), build


@intrinsic
def last(typing: Any, lanes: Any) -> Any:
    """The value in the last lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _INT(WIDTH - 1))

    return types.float32(_LANES), build


@intrinsic
def first_above(typing: Any, lanes: Any, level: Any) -> Any:
    """The first lane whose value is above the level, or 16."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _repeated(builder, args[1]))
        lane = builder.cttz(builder.bitcast(above, ir.IntType(WIDTH)), cgutils.false_bit)
        return builder.zext(lane, ir.IntType(64))

    return types.int64(_LANES, types.float32), build


@intrinsic
def below(typing: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which the first is the smaller."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _bits(builder, builder.fcmp_ordered("<", *args))

    return types.int64(_LANES, _LANES), build


@intrinsic
def matches(typing: Any, array: Any, first: Any, value: Any) -> Any:
    """A bit for each of the sixteen integers from element `first` on that equals the value."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = _vector(context, builder, array, *args[:2])
        return _bits(builder, builder.icmp_unsigned("==", values, _repeated(builder, args[2])))

    return types.int64(array, types.int64, array.dtype), build


@intrinsic
def fold(typing: Any, a: Any, b: Any) -> Any:
    """The sums of neighbouring pairs: the first's eight, then the second's."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = (_INTS(list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        return builder.fadd(*(builder.shuffle_vector(*args, half) for half in halves))

    return _LANES(_LANES, _LANES), build
