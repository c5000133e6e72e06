"""An ordered parallel map on a Dask cluster."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from popcore.errors import ClusterError, require_extra
from popcore.utils.parallel import map_with_executor

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "Client | str"

_CONNECT_TIMEOUT_SECONDS = 10

T = TypeVar("T")
R = TypeVar("R")


def _run_pickled_task(task: bytes) -> bytes:
    function, item = pickle.loads(task)
    return pickle.dumps(function(item))


def map_on_cluster(
    function: Callable[[T], R], items: Iterable[T], scheduler: Scheduler
) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, in order, computed on Dask workers.

    Dask reschedules the tasks of a worker that fails.

    Args:
        function: A picklable function.
        items: Its picklable arguments, consumed lazily.
        scheduler: A `distributed.Client`, or the address of a scheduler.

    Raises:
        TypeError: If `scheduler` is neither a client nor a string.
        ClusterError: If the scheduler is unreachable, or a task is cancelled or kills its workers.
    """
    with require_extra("dask", "distributed>=2024.8"):
        from distributed import Client, KilledWorker
        from distributed.comm.core import CommClosedError

    with ExitStack() as stack:
        if isinstance(scheduler, str):
            try:
                scheduler = Client(
                    scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise ClusterError(f"cannot reach a Dask scheduler: {error}") from error
            stack.enter_context(scheduler)
        elif not isinstance(scheduler, Client):
            raise TypeError(f"scheduler must be a Client or an address, got {scheduler!r}")
        # Pickle explicitly: Dask's serialisation misaligns arrays, and the kernels need alignment.
        tasks = (pickle.dumps((function, item)) for item in items)
        try:
            if not (worker_threads := sum(scheduler.nthreads().values())):
                logging.getLogger("popcore").info("waiting for a worker to join the cluster")
            # Oversubscribe, so that workers that join later get tasks and a slow task blocks none.
            worker_count = 2 * worker_threads + 4
            results = map_with_executor(
                scheduler.get_executor(pure=False), worker_count, _run_pickled_task, tasks
            )
            yield from map(pickle.loads, results)
        except KilledWorker as error:
            raise ClusterError(f"a Dask task failed: {error}") from error
        except (CancelledError, CommClosedError) as error:
            reason = str(error) or "no reason was given"
            raise ClusterError(
                f"the Dask scheduler disconnected or cancelled a task: {reason}"
            ) from error
        except Exception as error:
            if scheduler.status == "running":
                raise  # The error is from `function` or `items`.
            raise ClusterError(f"the Dask scheduler disconnected: {error!r}") from error
