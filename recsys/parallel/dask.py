"""An executor for a Dask cluster whose workers have no file system in common with the client."""

import logging
import operator
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from recsys import __version__
from recsys.core.errors import UserError

Result = TypeVar("Result")

CONNECT_TIMEOUT = 10.0  # seconds
WORKER_TIMEOUT = 30.0  # seconds for the first worker to join, or for a lost one to be restarted
RESUME_NOTE = "Finished work is kept, and the same command resumes."


class SerializedDirectory:
    """Files that are pickled with a function. On a worker, `path` is a temporary copy with the function's lifetime."""

    def __init__(self, path: Path, file_paths: Iterable[Path]) -> None:
        self.path = path
        self._file_paths = list(file_paths)

    def __getstate__(self) -> dict[str, bytes]:
        return read_files(self.path, self._file_paths)

    def __setstate__(self, files: dict[str, bytes]) -> None:
        from distributed import get_worker

        # Dask deletes the local directory of a killed worker.
        self._temporary_directory = tempfile.TemporaryDirectory(dir=get_worker().local_directory)
        self.path = Path(self._temporary_directory.name)
        write_files(self.path, files)


def read_files(directory: Path, paths: Iterable[Path]) -> dict[str, bytes]:
    """Return the content of each file among `paths`, by its path relative to `directory`."""
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def write_files(directory: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def _build_version_error(node: str, node_version: object, client_version: str) -> UserError:
    installed = f"ReviewLens {node_version}" if isinstance(node_version, str) else "no ReviewLens"
    return UserError(
        f"{node} has {installed}, and this machine has {client_version}. "
        "Install the same version there, and restart it."
    )


class RemoteCallable:
    """A pickled function that each worker unpickles once. The scheduler never does, and so never imports torch."""

    def __init__(self, client_version: str, pickled_function: bytes) -> None:
        self._client_version = client_version
        self._pickled_function = pickled_function
        self._function: Callable[..., Any] | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[str, bytes]]:
        return RemoteCallable, (self._client_version, self._pickled_function)

    def __call__(self, pickled_arguments: bytes) -> Any:
        from distributed import get_worker

        node = f"The Dask worker {get_worker().address}"
        if self._client_version != __version__:  # the worker joined after the cluster's version check
            raise _build_version_error(node, __version__, self._client_version)
        args, kwargs = pickle.loads(pickled_arguments)
        try:
            with self._lock:
                self._function = self._function or pickle.loads(self._pickled_function)
            return self._function(*args, **kwargs)
        except UserError as error:
            raise UserError(f"{node} failed. {error.message.text}", remedy=error.remedy) from None
        except OSError as error:
            raise UserError(f"{node} failed. {error}") from None


class Cluster(Executor):
    """A connected Dask cluster. Consecutive calls of one function send it, and the data that it holds, only once."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._executor = client.get_executor(pure=False)
        self._last_function: Callable[..., Any] | None = None
        self._remote_function: Any = None  # a Dask future of the last function's RemoteCallable
        self.thread_count = self.wait_for_workers()
        self._validate_versions()

    def wait_for_workers(self) -> int:
        """Return the workers' total thread count. Unlike Dask, give up after WORKER_TIMEOUT with no worker."""
        deadline = time.monotonic() + WORKER_TIMEOUT
        while not (thread_count := self._count_threads()):
            if time.monotonic() > deadline:
                raise UserError(
                    f"The Dask scheduler at {self._address} has no workers. "
                    f"Start one with `dask worker {self._address}`, and repeat the command."
                )
            time.sleep(0.1)
        return thread_count

    def _count_threads(self) -> int:
        self._validate_connection()
        try:
            return sum(self._client.nthreads().values())
        except (OSError, RuntimeError) as error:
            raise self._build_connection_error() from error

    def _validate_connection(self) -> None:
        if self._client.status != "running":
            raise self._build_connection_error()

    def _build_connection_error(self) -> UserError:
        return UserError(f"The connection to the Dask scheduler at {self._address} was lost. {RESUME_NOTE}")

    def _validate_versions(self) -> None:
        def get_version() -> str | None:  # nested, so that it is pickled by value and runs without ReviewLens
            try:
                return import_module("recsys").__version__
            except (ImportError, AttributeError):
                return None

        versions = {f"The Dask scheduler at {self._address}": self._client.run_on_scheduler(get_version)}
        for address, version in self._client.run(get_version, on_error="ignore").items():
            versions[f"The Dask worker {address}"] = version
        for node, version in versions.items():
            if version != __version__:
                raise _build_version_error(node, version, __version__)

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        self._validate_connection()
        if fn is not self._last_function:
            # A task and not scattered data, which would be lost with the worker that held it.
            self._remote_function = self._client.submit(RemoteCallable, __version__, pickle.dumps(fn), pure=False)
            self._last_function = fn
        return self._executor.submit(operator.call, self._remote_function, pickle.dumps((args, kwargs)))

    def get_result(self, future: Future[Result]) -> Result:
        """Return `future.result()`, and raise UserError for a failure of the cluster."""
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker as error:
            raise UserError(
                f"Several Dask workers died on one task, most likely for lack of memory. {RESUME_NOTE}"
            ) from error
        except CancelledError as error:
            raise self._build_connection_error() from error


@contextmanager
def connect_cluster(address: str | None) -> Iterator[Cluster | None]:
    """Yield the cluster of the Dask scheduler at `address`, or None if `address` is None."""
    if address is None:
        yield None
        return
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise UserError("Using a scheduler needs Dask. Install it with `pip install distributed`.") from error
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # Cluster reports a lost scheduler itself
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` prints, "
            "such as tcp://10.0.0.5:8786."
        ) from error
    # Sending an encoder or a run makes a large graph, on purpose.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        yield Cluster(client, address)
