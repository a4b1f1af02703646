"""Runs one function over many items, on this machine's cores or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from ami_bringup.supervisor import end_with_parent
from ami_core.common.errors import AmiError

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
AHEAD = 8
"""Items in flight for each worker, so that one slow item leaves none idle."""

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def on_cores(function: Callable[[Item], Answer], items: Iterable[Item], workers: int) -> Generator[Answer, None, None]:
    """The answers in the items' order. 0 workers is one a core."""
    workers = workers or len(os.sched_getaffinity(0))
    added = {name: value for name, value in ONE_THREAD.items() if name not in os.environ}
    os.environ.update(added)  # A worker's libraries read these as they load.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _become_worker)
    try:
        yield from _in_order(lambda item: pool.submit(function, item), items, AHEAD * workers)
    except BrokenProcessPool:
        raise AmiError("a worker process was killed, perhaps for memory. Run again with fewer --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)
        for name in added:
            del os.environ[name]


def on_ray(
    function: Callable[[Any, Item], Answer], shared: Any, items: Iterable[Item], address: str
) -> Iterator[Answer]:
    """`shared` is sent to each of the cluster's machines once."""
    import ray

    _require_listening(address)
    try:
        ray.init(address, runtime_env={"env_vars": ONE_THREAD}, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise AmiError(f"no Ray cluster answers at {address} ({error}). Start one with 'ray start --head'.") from None
    try:
        remote, stored = ray.remote(function), ray.put(shared)
        cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        yield from _in_order(lambda item: remote.remote(stored, item).future(), items, AHEAD * cores)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or " ".join(str(error).split())[:300]
        raise AmiError(f"the Ray cluster failed: {cause}. Each of its machines needs this release of ami.") from None
    finally:
        ray.shutdown()


def _require_listening(address: str) -> None:
    """Ray itself would try a dead address for minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if address != "auto":
            socket.create_connection((host, int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        raise AmiError(f"nothing answers at '{address}'. Give the HOST:PORT that 'ray start --head' printed.") from None


def _become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()


def _in_order(submit: Callable[[Item], "Future[Answer]"], items: Iterable[Item], ahead: int) -> Iterator[Answer]:
    waiting: deque[Future[Answer]] = deque()
    for item in items:
        waiting.append(submit(item))
        if len(waiting) >= ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
