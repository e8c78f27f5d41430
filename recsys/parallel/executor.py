"""The in-process executor, and iteration over results as they complete."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import islice
from typing import Any, TypeVar

from recsys.parallel.dask import Cluster, Result

Task = TypeVar("Task")


class InProcessExecutor(Executor):
    """Runs each call synchronously in the caller's thread, where Ctrl-C can interrupt it."""

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def iterate_completed(
    executor: Executor, function: Callable[[Task], Result], tasks: Iterable[Task], max_pending_count: int
) -> Iterator[tuple[Task, Result]]:
    """Yield each task with `function(task)`, in order of completion.

    Up to `max_pending_count` tasks are submitted at a time, which bounds the memory held by unread results.
    """
    cluster = executor if isinstance(executor, Cluster) else None
    remaining_tasks = iter(tasks)
    pending: dict[Future[Result], Task] = {}
    while True:
        for task in islice(remaining_tasks, max_pending_count - len(pending)):
            pending[executor.submit(function, task)] = task
        if not pending:
            return
        completed, _ = wait(pending, timeout=1, return_when=FIRST_COMPLETED)
        if cluster and not completed:
            cluster.wait_for_workers()
        for future in completed:
            result = cluster.get_result(future) if cluster else future.result()
            yield pending.pop(future), result
