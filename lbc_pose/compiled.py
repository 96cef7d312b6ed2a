"""How our code is compiled with numba, and kept for later starts.

A `kernel` is called from Python. A `helper` is compiled into the kernels that use it, and otherwise runs as
plain Python. With NUMBA_DISABLE_JIT=1 all of it is plain Python, for a debugger.
"""

from collections.abc import Callable, Sequence
from typing import Any

from numba import config
from numba.extending import register_jitable

from lbc_pose.code_cache import cached_njit

# Sums may be reordered, so that loops use vector instructions. NaN and infinity keep their meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}

# Counting references to each row of an array would slow the inner loops, so most helpers may not allocate.
helper: Callable[[Callable], Any] = register_jitable(_nrt=False, **_OPTIONS)
allocating_helper: Callable[[Callable], Any] = register_jitable(_nrt=True, **_OPTIONS)
# For the few that are called for each pixel or box, and that the compiler would not inline itself.
inner_helper: Callable[[Callable], Any] = register_jitable(_nrt=False, forceinline=True, **_OPTIONS)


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
