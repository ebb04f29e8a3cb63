"""Keeping work on one thread, in a process that may be the user's own."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads spin while they wait for each other, which on a busy machine costs a hundredfold."""
    usual = torch.get_num_threads()
    try:
        with threadpool_limits(1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(usual)
