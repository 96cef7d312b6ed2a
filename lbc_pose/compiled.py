"""How our code is compiled with numba, and kept for later starts.

What runs on every frame may not allocate, and numba refuses it if it would. Of that, a `kernel` is called
from Python. A `helper` is compiled into the kernels that use it, and otherwise runs as plain Python. Results
are tuples, or go into arrays that the caller owns.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, register_jitable, type_callable

from lbc_pose.code_cache import cached_njit

# Sums may be reordered, so that loops use vector instructions. NaN and infinity keep their meaning.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}

helper: Callable[[Callable], Any] = register_jitable(**_OPTIONS)


def compiled(signatures: Sequence[Any] = (), **options: Any) -> Callable[[Callable], Any]:
    """`numba.njit` with a cache. `signatures` are compiled now, and then no others."""

    def decorate(function: Callable) -> Any:
        if config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        dispatcher = cached_njit(function, **options)
        for signature in signatures:
            dispatcher.compile(signature)
        if signatures:
            dispatcher.disable_compile()
        return dispatcher

    return decorate


def kernel_for(signatures: Sequence[Any]) -> Callable[[Callable], Any]:
    return compiled(signatures, **_OPTIONS)


kernel = kernel_for(())


def scratch(shape: tuple[int, ...], dtype: type = float) -> np.ndarray:
    """Zeros. Compiled, they lie on the stack: keep them small and out of loops, and never return them."""
    return np.zeros(shape, dtype)


@type_callable(scratch)
def _type_scratch(_context: Any) -> Callable:
    def array_type(shape: Any, dtype: Any = None) -> Any:
        return types.Array(dtype.instance_type if dtype else types.float64, len(shape), "C")

    return array_type


@lower_builtin(scratch, types.BaseTuple)
@lower_builtin(scratch, types.BaseTuple, types.NumberClass)
def _lower_scratch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, shape = signature.return_type, cgutils.unpack_tuple(builder, arguments[0])
    element = context.get_data_type(kind.dtype)
    itemsize = context.get_constant(types.intp, context.get_abi_sizeof(element))
    count = reduce(builder.mul, shape)
    data = builder.alloca(element, count)
    data.align = 32
    cgutils.memset(builder, data, builder.mul(count, itemsize), 0)
    strides = [reduce(builder.mul, shape[axis + 1 :], itemsize) for axis in range(len(shape))]
    array = context.make_array(kind)(context, builder)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return array._getvalue()
