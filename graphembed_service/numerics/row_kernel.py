"""The innermost loop of the sparse product: one row of the matrix times one panel.

numba keeps a row's running sums in memory, which costs a load and a store for each edge.
Written with LLVM's vector type they stay in registers, and the product runs 2 to 5 times as
fast. LLVM splits that type to suit whatever processor it compiles for.
"""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from graphembed_service.core.arrays import Floats, Integers

PANEL_WIDTH = 32
"""Columns in a panel: two cache lines of float32, so that a graph's panel tends to stay cached."""

# A hub's many like terms, added one by one in float32, all round the same way. Summing them
# in runs keeps that error small.
_TERMS_PER_RUN = 64
# In a panel too large for the cache, a neighbour's row is asked for some entries before its turn.
_CACHED_NUMBERS, _AHEAD = 4_000_000, 32


@intrinsic
def _combine_row(  # type: ignore[no-untyped-def]
    _typing, indices, weights, first, last, x, y, out, row, a, b, c
):
    """Set out[row] = a Σ weights[e] x[indices[e]] + b x[row] + c y[row], e in first:last."""
    number = x.dtype
    position = types.int64
    signature = types.void(
        indices, weights, position, position, x, y, out, position, number, number, number
    )

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        n_entries, n_numbers = (
            context.make_array(signature.args[at])(context, builder, arguments[at]).nitems
            for at in (0, 4)
        )
        is_large = builder.icmp_signed(">", n_numbers, n_numbers.type(_CACHED_NUMBERS))
        indices, weights, first, last, x, y, out, row, a, b, c = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        lanes = ir.VectorType(context.get_value_type(number), PANEL_WIDTH)
        zeros = ir.Constant(lanes, None)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), PANEL_WIDTH), None)

        def address(panel: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(panel, lanes.as_pointer()), [index])

        def read(panel: Any, index: Any) -> Any:
            return builder.load(address(panel, index), align=4)

        def add_scaled(total: Any, factor: Any, vector: Any) -> Any:
            factors = builder.insert_element(zeros, factor, ir.IntType(32)(0))
            factors = builder.shuffle_vector(factors, zeros, first_lane)
            scaled = builder.fmul(factors, vector, flags=["contract"])
            return builder.fadd(total, scaled, flags=["contract"])

        def least(one: Any, other: Any) -> Any:
            return builder.select(builder.icmp_signed("<", one, other), one, other)

        def fetch_ahead(entry: Any) -> None:
            entry = least(
                builder.add(entry, entry.type(_AHEAD)), builder.sub(n_entries, entry.type(1))
            )
            wanted = address(x, builder.load(builder.gep(indices, [entry])))
            wanted, flag = builder.bitcast(wanted, cgutils.voidptr_t), ir.IntType(32)
            kind = ir.FunctionType(ir.VoidType(), [wanted.type, flag, flag, flag])
            prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            for offset in range(0, PANEL_WIDTH * number.bitwidth // 8, 64):
                # To read, into the nearest cache, as data.
                builder.call(prefetch, [builder.gep(wanted, [flag(offset)]), *map(flag, (0, 3, 1))])

        total, part = (cgutils.alloca_once_value(builder, zeros) for _ in range(2))
        run = first.type(_TERMS_PER_RUN)
        with cgutils.for_range_slice(builder, first, last, run) as (start, _):
            stop = least(builder.add(start, run), last)
            builder.store(zeros, part)
            with cgutils.for_range(builder, stop, start=start) as edge:
                with builder.if_then(is_large):
                    fetch_ahead(edge.index)
                neighbour = builder.load(builder.gep(indices, [edge.index]))
                weight = builder.load(builder.gep(weights, [edge.index]))
                builder.store(add_scaled(builder.load(part), weight, read(x, neighbour)), part)
            builder.store(builder.fadd(builder.load(total), builder.load(part)), total)
        result = add_scaled(zeros, a, builder.load(total))
        result = add_scaled(add_scaled(result, b, read(x, row)), c, read(y, row))
        builder.store(result, address(out, row), align=4)

    return signature, generate


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def combine_rows(
    indptr: Integers,
    indices: Integers,
    weights: Floats,
    start: int,
    stop: int,
    x: Floats,
    y: Floats,
    out: Floats,
    a: float,
    b: float,
    c: float,
) -> None:
    """Set rows `start:stop` of `out` to those of a M x + b x + c y.

    The panels are C-contiguous, `PANEL_WIDTH` wide, and of the weights' type. `out` may be `y`
    but not `x`. A row is summed in the order of its entries, whichever thread takes it.
    """
    for row in range(start, stop):
        _combine_row(indices, weights, indptr[row], indptr[row + 1], x, y, out, row, a, b, c)
