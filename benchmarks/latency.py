"""Measure a run's latency through the API, the command line and the pages.

    python -m benchmarks.latency RUN

The pages are driven in Chromium, and timed from the click until the first frame after the script has finished.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Page, sync_playwright

import recsys
from benchmarks.measurement import measure_seconds
from benchmarks.server import serve_dashboard
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, Mode
from recsys.evaluation.diagnosis import list_explanation_diagnostics
from recsys.evaluation.diagnostics.leakage import build_leakage_diagnostic
from recsys.explain.recommendations import build_recommendations
from recsys.export import FORMATS
from recsys.inference.predict import recommend_items
from recsys.ui.components.selectors import MAX_MATCH_COUNT

CLICK_COUNT = 8
TYPICAL_ITEM_REVIEW_COUNT = 150
BULK_PAIR_COUNT = 10_000
BULK_USER_COUNT = 1000
LONG_TEXT_WORD_COUNT = 3000
PAGE_NAMES = ("Recommend", "Items", "Topics", "Cases", "Compare", "Diagnose", "Data")
DIAGNOSED_MODES: dict[str, Mode] = {"hnner": REVIEW_GIVEN, "dlur": RANKING}
SENTENCE_SELECTOR = ".rl-row[data-value]"
# The timer runs in the page, since Playwright needs time to locate and check a target before it clicks.
START_TIMER_SCRIPT = """() => {
  const app = document.querySelector('[data-testid=stApp]');
  let clickTime;
  window.latencyMs = null;
  addEventListener('pointerdown', (event) => { clickTime = event.timeStamp; }, {capture: true, once: true});
  new MutationObserver((_, observer) => {
    if (app.dataset.testScriptState !== 'notRunning') return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => { window.latencyMs = performance.now() - clickTime; }));
  }).observe(app, {attributeFilter: ['data-test-script-state']});
}"""
# No item image is fetched. Playwright's request routing would send every request through its driver.
BROWSER_FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


def print_row(label: str, seconds: Iterable[float]) -> None:
    milliseconds = 1000 * np.array(list(seconds))
    median, p95 = np.percentile(milliseconds, [50, 95])
    print(f"| {label} | {median:,.0f} | {p95:,.0f} | {len(milliseconds)} |", flush=True)


def measure_calls(function: Callable[..., Any], argument_lists: Sequence[tuple], **options: Any) -> list[float]:
    """Return the seconds of each call but the first, which is a warm-up."""
    return [measure_seconds(function, *arguments, **options) for arguments in argument_lists][1:]


def benchmark_api(run: recsys.Run, output_directory: Path) -> None:
    def explain_text(user_id: str, item_id: str, text: str) -> None:
        run.explain(user_id, item_id, text=text)

    def recommend_in_bulk(user_ids: list[str]) -> None:
        recommend_items(run.loaded.get_model("dlur"), user_ids, 10)

    held_out_reviews = run.data.reviews.query("split != 'train'").sample(101, random_state=0, replace=True)
    pairs = list(zip(held_out_reviews.user_id, held_out_reviews.item_id, strict=True))
    for mode in (REVIEW_GIVEN, HISTORY_ONLY, RANKING):
        print_row(f"API: explain, {mode}", measure_calls(run.explain, pairs, mode=mode))
    edits = [
        (*pairs[index], f"{text} Edit number {index} was no help.") for index, text in enumerate(held_out_reviews.text)
    ]
    print_row("API: explain, one new sentence", measure_calls(explain_text, edits))
    words = " ".join(run.data.reviews.text[:2000]).split()[::-1]  # reversed, so that no sentence is cached
    starts = range(0, 6 * LONG_TEXT_WORD_COUNT, LONG_TEXT_WORD_COUNT)
    long_texts = [(*pairs[0], " ".join(words[start : start + LONG_TEXT_WORD_COUNT])) for start in starts]
    print_row(f"API: explain, {LONG_TEXT_WORD_COUNT:,} new words", measure_calls(explain_text, long_texts))

    recommendation_arguments = [(run.loaded, user_id) for user_id, _ in pairs]
    print_row("API: top ten with reasons", measure_calls(build_recommendations, recommendation_arguments))
    print_row("API: an item's findings", measure_calls(run.findings, [(item_id,) for _, item_id in pairs[:31]]))
    reviews, user_ids = run.data.reviews[:BULK_PAIR_COUNT], list(run.data.user_ids[:BULK_USER_COUNT])
    print_row(f"API: predict {len(reviews):,} reviews", [measure_seconds(run.predict, reviews)])
    print_row(f"API: top ten for {len(user_ids):,} users", [measure_seconds(recommend_in_bulk, user_ids)])

    explanations = [run.explain(*pair) for pair in pairs[:6]]
    for suffix in FORMATS:
        exports = [(explanation, output_directory / f"explanation.{suffix}") for explanation in explanations]
        print_row(f"API: export, {suffix}", measure_calls(run.export, exports))
    case_exports = [(output_directory / "cases.xlsx", held_out_reviews[:10])] * 3
    print_row("API: ten cases, xlsx", measure_calls(run.export_cases, case_exports))

    for model_name, mode in DIAGNOSED_MODES.items():
        diagnostics = [
            build_leakage_diagnostic(run.loaded, model_name, mode),
            *list_explanation_diagnostics(run.loaded, model_name, mode).values(),
        ]
        total_seconds = sum(measure_seconds(diagnostic.compute) for diagnostic in diagnostics)
        print_row(f"API: Diagnose's measures, {mode}", [total_seconds])


def benchmark_commands(run: recsys.Run, output_directory: Path) -> None:
    user_flag, item_flag = f"--user={run.data.reviews.user_id[0]}", f"--item={run.data.reviews.item_id[0]}"
    pairs_path = output_directory / "pairs.csv"
    run.data.reviews[["user_id", "item_id"]][:BULK_PAIR_COUNT].to_csv(pairs_path, index=False)
    commands: dict[str, list[str | Path]] = {
        "--help": ["--help"],
        "explain": ["explain", run.path, user_flag, item_flag, "--out", output_directory / "explanation.html"],
        "predict, from history": ["predict", run.path, pairs_path, "--out", output_directory / "predictions.csv"],
        "recommend, one user": ["recommend", run.path, user_flag, "--out", output_directory / "recommendations.csv"],
        "evaluate": ["evaluate", run.path],
        "report": ["report", run.path, "--out", output_directory / "report.docx"],
    }
    for label, arguments in commands.items():
        command = [sys.executable, "-m", "recsys", *arguments]
        print_row(f"command: {label}", measure_calls(subprocess.run, [(command,)] * 3, check=True, capture_output=True))


def measure_click(page: Page, click: Callable[[], Any]) -> float:
    page.evaluate(START_TIMER_SCRIPT)
    click()
    seconds = page.wait_for_function("window.latencyMs", polling=50, timeout=300_000).json_value() / 1000
    page.wait_for_timeout(300)
    return seconds


def measure_sentence_clicks(page: Page, click_count: int) -> Iterator[float]:
    sentences = page.locator(SENTENCE_SELECTOR)
    for index in range(click_count):
        yield measure_click(page, sentences.nth(index % sentences.count()).click)


def measure_selections(page: Page, label: str) -> Iterator[float]:
    combobox = page.get_by_role("combobox", name=label).first
    for option_index in range(1, CLICK_COUNT + 1):
        # Scrolling closes an open list, and the click itself would scroll a box that is under the page's header.
        combobox.evaluate("box => box.scrollIntoView({block: 'center'})")
        page.wait_for_timeout(300)
        combobox.click()
        page.wait_for_timeout(200)
        yield measure_click(page, page.get_by_role("option").nth(option_index).click)


def measure_typical_item_selections(page: Page, run: recsys.Run) -> Iterator[float]:
    """Select items with a review count that any run has. That of the list's first items grows with the run."""
    review_counts = np.bincount(run.data.item_indices)
    unvisited_item_indices = np.argsort(-review_counts, kind="stable")[CLICK_COUNT + 1 : MAX_MATCH_COUNT]
    distances = abs(review_counts[unvisited_item_indices] - TYPICAL_ITEM_REVIEW_COUNT)
    combobox = page.get_by_role("combobox", name="Item").first
    for item_index in unvisited_item_indices[np.argsort(distances, kind="stable")[:CLICK_COUNT]]:
        combobox.click()
        combobox.fill(run.data.titles[item_index])
        page.wait_for_timeout(300)
        yield measure_click(page, page.get_by_role("option").first.click)


def benchmark_pages(run: recsys.Run) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        start_time = time.perf_counter()
        with serve_dashboard(run.path) as (address, server):
            page.goto(f"http://{address}")
            page.locator(SENTENCE_SELECTOR).first.wait_for(timeout=60_000)
            print_row("page: server start to first explanation", [time.perf_counter() - start_time])
            page.wait_for_timeout(2500)
            print_row("Explain: a click while the server warms up", measure_sentence_clicks(page, 1))
            page.wait_for_timeout(12_000)

            print_row("Explain: take a sentence out", measure_sentence_clicks(page, CLICK_COUNT))
            print_row("Explain: another user", measure_selections(page, "User"))
            measure_click(page, page.get_by_text("Ranking", exact=True).click)
            print_row("Explain: another item, ranking", measure_selections(page, "Item"))
            for name in PAGE_NAMES:
                link = page.get_by_test_id("stSidebarNavLink").filter(has_text=name)
                print_row(f"{name}: first visit", [measure_click(page, link.click)])
                if name in ("Recommend", "Topics"):
                    print_row(f"{name}: another user", measure_selections(page, "User"))
                if name == "Items":
                    print_row(f"{name}: the most reviewed", measure_selections(page, "Item"))
                    label = f"{name}: one with up to about {TYPICAL_ITEM_REVIEW_COUNT} reviews"
                    print_row(label, measure_typical_item_selections(page, run))
            print(f"| the server's memory: {server.memory_info().rss / 1e9:.1f} GB | | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--only", choices=["api", "commands", "pages"])
    arguments = parser.parse_args()
    run = recsys.load(arguments.run)
    print("| work | median, ms | p95, ms | timings |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as output_directory:
        if arguments.only in (None, "api"):
            benchmark_api(run, Path(output_directory))
        if arguments.only in (None, "commands"):
            benchmark_commands(run, Path(output_directory))
    if arguments.only in (None, "pages"):
        benchmark_pages(run)


if __name__ == "__main__":
    main()
