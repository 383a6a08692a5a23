"""Our matrices are small, so further threads of linear algebra would only spin.

A command sets that for its whole process. In a user's program it holds only while our work runs.
"""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> ThreadpoolController:
    """The search for them takes milliseconds, which is too long for each job of a repair."""
    return ThreadpoolController()
