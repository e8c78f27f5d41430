"""A dashboard server on 127.0.0.1, and Chromium."""

import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import recsys
from recsys.core.paths import APP_DIRECTORY, RUN_VARIABLE, RUNS_VARIABLE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="session")
def runs_directory(tmp_path_factory):
    """The server lists every run in this directory."""
    return tmp_path_factory.mktemp("served") / "checkpoints"


@pytest.fixture
def served_demo(demo, runs_directory):
    """A copy of the demo that a test may write to. Its name on the server is `path.name`."""
    return recsys.load(shutil.copytree(demo.path, runs_directory / f"demo-{uuid.uuid4().hex[:6]}"))


@pytest.fixture(scope="session")
def port(demo, runs_directory):
    """The port of a server whose default run is the demo."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port_number = listener.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", APP_DIRECTORY / "app.py", "--server.port", str(port_number)]
    variables = {RUN_VARIABLE: str(demo.path), RUNS_VARIABLE: str(runs_directory)}
    server = subprocess.Popen(command, cwd=runs_directory.parent, env=os.environ | variables)
    for _ in range(600):
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", port_number)) == 0:
                break
        time.sleep(0.1)
    yield port_number
    server.kill()
    server.wait()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser, port):
    """A request to another host, or for an image that a review names, is aborted and fails the test."""
    context = browser.new_context(base_url=f"http://127.0.0.1:{port}", viewport={"width": 1400, "height": 1600})
    blocked_urls = []

    def filter_request(route):
        address = urlsplit(route.request.url)
        if address.netloc == f"127.0.0.1:{port}" and not address.path.endswith(("x.png", "y.png")):
            route.continue_()
        else:
            blocked_urls.append(route.request.url)
            route.abort()

    context.route(lambda url: not url.startswith(f"http://127.0.0.1:{port}/static/"), filter_request)
    tab = context.new_page()
    yield tab
    expect(tab.get_by_test_id("stException")).to_have_count(0)
    context.close()
    assert blocked_urls == []
