"""A dashboard server for the duration of a benchmark."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

HOST = "127.0.0.1"


def _find_free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def _is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((HOST, port)) == 0


@contextmanager
def serve_dashboard(run_directory: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Yield the server's "host:port" address and its process."""
    port = _find_free_port()
    command = [sys.executable, "-m", "recsys", "app", run_directory, "--port", str(port)]
    server = psutil.Popen(command, stdout=subprocess.DEVNULL)
    try:
        while not _is_listening(port) and server.poll() is None:
            time.sleep(0.05)
        yield f"{HOST}:{port}", server
    finally:
        server.kill()
