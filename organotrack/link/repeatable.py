"""The same result on any number of cores."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """How a matrix product is shared among threads changes its last bits."""
    return _controller().limit(limits=1, user_api="blas")
