"""Settings of the whole process, held for as long as any thread needs them."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from threadpoolctl import OpenBLASController, threadpool_limits


def shared(setting: Callable[[], AbstractContextManager[Any]]) -> Callable[[], Any]:
    """A context that the first thread to arrive enters, and the last to leave exits.

    If each thread restored what it had found, one would undo the setting under another, or keep it for good.
    """
    lock, stack, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def held() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                stack.enter_context(setting())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    stack.close()

    return held


@shared
@contextmanager
def collection_paused() -> Iterator[None]:
    """Loading code makes many objects and no garbage, so collecting meanwhile is wasted."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@shared
@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently with more threads, and they would fight the chains' threads."""
    with _control_of_blas():
        limit = threadpool_limits(1, user_api="blas")
    try:
        yield
    finally:
        with _control_of_blas():
            limit.restore_original_limits()


@contextmanager
def _control_of_blas() -> Iterator[None]:
    """threadpoolctl heeds only the thread that set the limit, and the last to leave may be another."""
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()
