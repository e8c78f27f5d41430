"""Ten concurrent viewers on one server: check their pages against the API, and track the server's memory.

    python -m benchmarks.viewers RUN

Each viewer is a Chromium context that selects one user after another on Explain, with no pause. Ten of them need far
more CPU than the server does. With `--no-browser` the viewers use Streamlit's protocol directly, and render nothing.
"""

import argparse
import asyncio
import re
import shutil
import sys
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import psutil
from playwright.async_api import Browser, async_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

import recsys
from benchmarks.server import serve_dashboard
from recsys.core.modes import RANKING, SIDES_BY_MODE
from recsys.ui.links import encode_user

TIMEOUT_MS = 300_000
IS_RENDERED_SCRIPT = """userCode => new URLSearchParams(location.search).get('by') === userCode
  && document.querySelector('[data-testid=stApp]')?.dataset.testScriptState === 'notRunning'
  && document.querySelector('[data-testid=stMetricValue], [data-testid=stException]')
  && !document.querySelector('[data-testid=stSkeleton]')"""  # a first visit renders its metrics one by one
READ_METRICS_SCRIPT = """() => Object.fromEntries([...document.querySelectorAll('[data-testid=stMetric]')].map(metric =>
  ['Label', 'Value'].map(field => metric.querySelector(`[data-testid=stMetric${field}]`).textContent)))"""


@dataclass(frozen=True)
class PageView:
    user_id: str
    query: dict[str, str]  # the URL's parameters, once the page has rendered
    metrics: dict[str, str]  # displayed values, by label
    seconds: float


def build_query(run: recsys.Run, mode: str, user_id: str) -> dict[str, str]:
    return {"mode": mode, "by": encode_user(run.loaded, user_id)}


async def view_in_browser(
    browser: Browser, run: recsys.Run, address: str, mode: str, user_ids: list[str]
) -> AsyncIterator[PageView]:
    page = await browser.new_page(viewport={"width": 1280, "height": 600})  # in a separate context
    page.set_default_timeout(TIMEOUT_MS)

    async def measure_view(action: Awaitable, user_id: str) -> PageView:
        start_time = time.perf_counter()
        await action
        await page.wait_for_function(IS_RENDERED_SCRIPT, arg=encode_user(run.loaded, user_id), polling=100)
        seconds = time.perf_counter() - start_time
        query = dict(parse_qsl(urlsplit(page.url).query))
        return PageView(user_id, query, await page.evaluate(READ_METRICS_SCRIPT), seconds)

    url = f"http://{address}/?{urlencode(build_query(run, mode, user_ids[0]))}"
    yield await measure_view(page.goto(url), user_ids[0])
    search_box = page.get_by_role("textbox", name="users")  # it exists only if there are too many users to list
    for user_id in user_ids[1:]:
        if await search_box.count():
            await search_box.fill(user_id)
            action = search_box.press("Enter")
        else:
            combobox = page.get_by_role("combobox", name="User").first
            await combobox.click()
            await combobox.fill(f"{user_id} ·")
            action = page.get_by_role("option").filter(has_text=re.compile(f"^{re.escape(user_id)} ·")).click()
        yield await measure_view(action, user_id)


async def view_over_websocket(run: recsys.Run, address: str, mode: str, user_ids: list[str]) -> AsyncIterator[PageView]:
    """One Streamlit session that opens a link for each user."""
    async with connect(f"ws://{address}/_stcore/stream", proxy=None, max_size=None, open_timeout=None) as stream:
        for user_id in user_ids:
            query, metrics = build_query(run, mode, user_id), {}
            start_time = time.perf_counter()
            await stream.send(BackMsg(rerun_script=ClientState(query_string=urlencode(query))).SerializeToString())
            while not (message := ForwardMsg.FromString(await stream.recv(decode=False))).HasField("script_finished"):
                query = dict(parse_qsl(message.page_info_changed.query_string)) | query
                if (metric := message.delta.new_element.metric).label:
                    metrics[metric.label] = metric.body
            yield PageView(user_id, query, metrics, time.perf_counter() - start_time)


def get_server_usage(server: psutil.Process) -> tuple[float, float]:
    """Return the resident memory in MB, and the CPU seconds so far."""
    cpu_times = server.cpu_times()
    return server.memory_info().rss / 1e6, cpu_times.user + cpu_times.system


async def run_viewers(
    run: recsys.Run, address: str, server: psutil.Process, *, viewer_count: int, pair_count: int, use_browser: bool
) -> list[PageView]:
    """Return every page view, and print a row of the table after every two views for each viewer."""
    all_user_ids = np.resize(np.random.default_rng(0).permutation(run.data.user_ids), pair_count)
    user_ids_by_viewer = [list(user_ids) for user_ids in np.array_split(all_user_ids, viewer_count) if len(user_ids)]
    modes = cycle(mode for mode in SIDES_BY_MODE if run.loaded.list_models(mode))
    views_per_row = 2 * len(user_ids_by_viewer)
    views: list[PageView] = []

    async def collect_views(viewer: AsyncIterator[PageView]) -> None:
        async for view in viewer:
            views.append(view)
            if len(views) % views_per_row == 0:
                percentiles_ms = np.percentile([1000 * recent.seconds for recent in views[-views_per_row:]], [50, 95])
                cells = len(views), *get_server_usage(server), *percentiles_ms
                print("|", " | ".join(f"{cell:,.0f}" for cell in cells), "|", flush=True)

    # A first visit loads the libraries and the encoder in the background, which would look like a leak.
    async for _ in view_over_websocket(run, address, next(modes), user_ids_by_viewer[0][:1]):
        while server.cpu_percent(interval=2) > 2:
            pass
    memory_mb, cpu_seconds = get_server_usage(server)
    print(f"Warm and idle: {memory_mb:,.0f} MB, {cpu_seconds:.0f} s of CPU\n")
    print("| pairs | server memory, MB | server CPU so far, s | median wait, ms | p95, ms |\n|---|---|---|---|---|")
    async with AsyncExitStack() as stack:
        start_viewer = partial(view_over_websocket, run, address)
        if use_browser:
            chromium = (await stack.enter_async_context(async_playwright())).chromium
            browser = await chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            start_viewer = partial(view_in_browser, browser, run, address)
        await asyncio.gather(*(collect_views(start_viewer(next(modes), user_ids)) for user_ids in user_ids_by_viewer))
    return views


def compute_expected_metrics(run: recsys.Run, view: PageView) -> dict[str, str]:
    explanation = run.explain(view.user_id, view.query["item"], model=view.query.get("model"), mode=view.query["mode"])
    expected = {}
    if explanation.rating is not None:
        expected["Predicted rating"] = f"{explanation.rating:.2f}"
    if explanation.rank is not None:
        expected["Rank"] = f"{explanation.rank:,}"
    if explanation.mode == RANKING:
        expected["Ranking score"] = f"{explanation.prediction:z.2f}"
    return expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--viewers", type=int, default=10)
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--no-browser", dest="use_browser", action="store_false")
    arguments = parser.parse_args()
    run = recsys.load(arguments.run)
    with serve_dashboard(run.path) as (address, server):
        views = asyncio.run(
            run_viewers(
                run,
                address,
                server,
                viewer_count=arguments.viewers,
                pair_count=arguments.pairs,
                use_browser=arguments.use_browser,
            )
        )
    mismatch_count = 0
    for view in views:
        expected = compute_expected_metrics(run, view)
        if not expected.items() <= view.metrics.items():
            mismatch_count += 1
            print(f"Mismatch: {view.user_id} at {view.query} showed {view.metrics}, and the API gives {expected}")
    print(f"\n{len(views) - mismatch_count} of {len(views)} pages matched the API's prediction.")
    sys.exit(1 if mismatch_count else 0)


if __name__ == "__main__":
    main()
