"""A product of small float32 matrices that a kernel can call.

At these sizes a BLAS called from Python spends most of its time outside the arithmetic, and it
may start threads.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from ..replay.native import Array, address, kernel

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    """Sixteen floats, which LLVM spreads over whatever vector registers the machine has."""


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def declare(emit: Callable[..., Any]) -> Any:
        def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return emit(builder, *arguments)

        typers = {
            0: lambda _context: (signature, lower),
            1: lambda _context, _a: (signature, lower),
            2: lambda _context, _a, _b: (signature, lower),
            3: lambda _context, _a, _b, _c: (signature, lower),
        }
        return intrinsic(typers[len(signature.args)])

    return declare


@_instruction(_lanes())
def _zeros(_builder: Any) -> Any:
    return ir.Constant(_VECTOR, None)


@_instruction(_lanes(types.int64))
def _load(builder: Any, place: Any) -> Any:
    return builder.load(builder.inttoptr(place, _VECTOR.as_pointer()), align=4)


@_instruction(types.void(types.int64, _lanes))
def _store(builder: Any, place: Any, lanes: Any) -> None:
    builder.store(lanes, builder.inttoptr(place, _VECTOR.as_pointer()), align=4)


@_instruction(_lanes(_lanes, types.int64, _lanes))
def _add_scaled(builder: Any, total: Any, factor_place: Any, lanes: Any) -> Any:
    factor = builder.load(builder.inttoptr(factor_place, ir.FloatType().as_pointer()))
    first = builder.insert_element(ir.Constant(_VECTOR, None), factor, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    fused = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
    )
    return builder.call(fused, [builder.shuffle_vector(first, first, everywhere), lanes, total])


def padded(count: int) -> int:
    """Room for `count` floats in an odd number of cache lines, so that rows share no cache set."""
    return (-(-count // LANES) | 1) * LANES


@kernel
def multiply(left: Array, right: Array, out: Array, columns: int) -> None:
    """Set `out` to `left @ right` in its first columns, rounded up to a multiple of LANES.

    `left` may have any strides. Six rows of sums and their operands just fill AVX2's registers.
    """
    last, row_step, step = len(left) - 1, left.strides[0], left.strides[1]
    first_left, first_right, first_out = address(left, 0), address(right, 0), address(out, 0)
    for offset in range(0, 4 * columns, 4 * LANES):
        for row in range(0, last + 1, 6):
            # Past the end, the last row is simply worked out again.
            rows = (
                row, min(row + 1, last), min(row + 2, last),
                min(row + 3, last), min(row + 4, last), min(row + 5, last),
            )  # fmt: skip
            a = b = c = d = e = f = _zeros()
            for k in range(left.shape[1]):
                lanes = _load(first_right + k * right.strides[0] + offset)
                column = first_left + k * step
                a = _add_scaled(a, column + rows[0] * row_step, lanes)
                b = _add_scaled(b, column + rows[1] * row_step, lanes)
                c = _add_scaled(c, column + rows[2] * row_step, lanes)
                d = _add_scaled(d, column + rows[3] * row_step, lanes)
                e = _add_scaled(e, column + rows[4] * row_step, lanes)
                f = _add_scaled(f, column + rows[5] * row_step, lanes)
            sums = a, b, c, d, e, f
            for index in range(6):
                _store(first_out + rows[index] * out.strides[0] + offset, sums[index])
