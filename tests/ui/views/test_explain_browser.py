"""Privacy, edits and layout in Chromium, where they depend on timing."""

import json
import shutil
import ssl
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

import recsys
from recsys.evaluation.case_selection import select_example_pair
from recsys.explain.cases.store import list_saved_cases
from tests.ui.browser import get_metric, get_query, wait_for_page

REVIEW_TEXT = "The lid leaks badly. I love the handle."


@pytest.fixture
def served_run(run, runs_directory):
    """The run with the tiny encoder, so that typing needs no download."""
    return recsys.load(shutil.copytree(run.path, runs_directory / f"small-{uuid.uuid4().hex[:6]}"))


def open_explain(page, run, query=""):
    page.goto(f"/?run={run.path.name}&{query}")
    wait_for_page(page, "Explain")


def open_sidebar_page(page, title):
    page.get_by_test_id("stSidebarNavLink").filter(has_text=title).click()
    wait_for_page(page, title)


def test_anonymized_download_holds_no_user_id_when_clicked_immediately(page, served_run):
    user_id = served_run.data.user_ids[9]
    urls = []
    open_explain(page, served_run, f"user={user_id}")
    page.on("request", lambda request: urls.extend([request.url, request.headers.get("referer", "")]))
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="(.json), ids hidden").click()
    content = download.value.path().read_text(encoding="utf-8")
    assert json.loads(content)["item_id"] == get_query(page)["item"]
    assert [text for text in [content, page.url, *urls] if user_id in text] == []


def test_typed_review_is_rated_in_viewport_and_persists_after_reload(page, served_run):
    expected = f"{served_run.explain(*select_example_pair(served_run.loaded), text=REVIEW_TEXT).prediction:.2f}"
    page.set_viewport_size({"width": 1280, "height": 720})
    open_explain(page, served_run)
    page.get_by_text("Edit the review").click()
    box, rating = page.get_by_role("textbox", name="Review"), get_metric(page, "Predicted rating")
    box.fill(REVIEW_TEXT)  # the focus stays in the box
    expect(rating).to_have_text(expected)
    expect(box).to_be_in_viewport(ratio=1)
    expect(rating).to_be_in_viewport(ratio=1)
    page.wait_for_url(lambda url: "draft=" in url)
    page.reload()
    expect(box).to_have_value(REVIEW_TEXT)
    expect(rating).to_have_text(expected)


@pytest.mark.slow
def test_typed_review_persists_when_mode_or_page_changes_immediately(page, served_run):
    open_explain(page, served_run)
    page.get_by_text("Edit the review").click()
    box = page.get_by_role("textbox", name="Review")
    box.fill(REVIEW_TEXT)
    page.get_by_text("Rating, history only").click()
    expect(box).to_have_count(0)
    page.get_by_text("Rating, review given").click()
    expect(box).to_have_value(REVIEW_TEXT)

    box.fill("A second text.")
    open_sidebar_page(page, "Recommend")
    page.go_back()
    expect(box).to_have_value("A second text.")


@pytest.mark.slow
def test_slowly_typed_review_and_long_note_are_saved_without_loss(page, served_run):
    open_explain(page, served_run)
    page.get_by_text("Edit the review").click()
    box = page.get_by_role("textbox", name="Review")
    box.fill("")
    for word in REVIEW_TEXT.split():
        box.press_sequentially(f"{word} ", delay=60)
        page.wait_for_timeout(520)  # the text is submitted, and the response arrives during the next word
    expect(box).to_have_value(f"{REVIEW_TEXT} ")

    note = "A long note. " * 400
    page.get_by_role("button", name="Save case").click()
    page.get_by_role("textbox", name="Note").click()
    page.keyboard.insert_text(note)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved. It is on the Cases page")).to_be_visible()
    [case] = list_saved_cases(served_run.loaded)
    assert (case.note, case.explanation.review) == (note, REVIEW_TEXT)


@pytest.mark.slow
def test_open_tab_and_selection_persist_after_reload(page, served_run):
    page.goto(f"/cases?run={served_run.path.name}")
    wait_for_page(page, "Cases")
    page.get_by_text("In the tables").first.click()
    page.get_by_role("tab", name="Tables").click()
    expect(page.locator(".rl-chosen button")).to_have_count(1)
    wait_for_page(page, "Cases")
    page.reload()
    expect(page.locator(".rl-chosen button")).to_contain_text("review given")
    open_sidebar_page(page, "Recommend")
    assert "tab" not in get_query(page)


@pytest.mark.slow
@pytest.mark.parametrize("sentence_index", [2, 70])
def test_clicked_sentence_stays_under_pointer(page, served_run, sentence_index):
    page.set_viewport_size({"width": 1280, "height": 900})
    open_explain(page, served_run)
    page.get_by_text("Edit the review").click()
    if sentence_index > 10:
        page.get_by_role("textbox", name="Review").fill("The lid leaks badly. " * 80)
    row = page.locator(f".rl-row[data-value='{sentence_index}']")
    row.scroll_into_view_if_needed()
    wait_for_page(page, "Explain")
    page.wait_for_timeout(1000)
    row.hover()
    initial_y = row.bounding_box()["y"]
    row.click()
    expect(row).to_have_attribute("aria-pressed", "true")
    wait_for_page(page, "Explain")
    page.wait_for_timeout(500)
    assert row.bounding_box()["y"] == pytest.approx(initial_y, abs=3)


@pytest.mark.slow
def test_sentence_click_restores_its_removed_item(page, served_run):
    explanation = served_run.explain(*select_example_pair(served_run.loaded), mode="ranking")
    open_explain(page, served_run, "mode=ranking")
    item = page.locator(f".rl-row[data-value='{explanation.sentences[0].item_id}']")
    sentence = page.locator(".rl-row[data-value='0']")
    item.click()
    expect(sentence).to_have_attribute("title", "Click to put it back, with its item")
    sentence.click()
    expect(item).to_have_attribute("aria-pressed", "false")
    expect(sentence).to_have_attribute("aria-pressed", "false")


@pytest.mark.slow
def test_history_is_not_clickable_when_model_has_no_sequence(page, served_run):
    page.goto(f"/recommend?run={served_run.path.name}&model=popularity")
    expect(page.get_by_text("POPULARITY does not read single items")).to_be_visible()
    expect(page.locator(".rl-row").first).to_be_visible()
    expect(page.locator(".rl-row[data-value]")).to_have_count(0)


@pytest.mark.slow
def test_mode_selector_fits_phone_viewport(page, served_run):
    page.set_viewport_size({"width": 390, "height": 1200})
    open_explain(page, served_run)
    for label in ("Rating, review given", "Rating, history only", "Ranking"):
        expect(page.get_by_text(label, exact=True)).to_be_in_viewport(ratio=1)


@pytest.fixture
def picture_server(tmp_path):
    """Yields the URL of an HTTPS server on 127.0.0.1, and the list of its requests' paths and referrers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Referer"]))
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg"/>')

    key_path, certificate_path = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*command, "-keyout", key_path, "-out", certificate_path], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate_path, key_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.mark.slow
def test_pictures_load_only_on_request(browser, port, train, sample, runs_directory, picture_server):
    base_url, requests = picture_server
    items = sample.items.assign(image=base_url + "/" + sample.items.item_id + ".svg")
    run = train(runs_directory / "pictured", items=items, models="bias,popularity,hnner")
    page = browser.new_page(ignore_https_errors=True)
    page.goto(f"http://127.0.0.1:{port}/cases?run=pictured")
    wait_for_page(page, "Cases")
    for title in ("Items", "Recommend"):
        open_sidebar_page(page, title)
        expect(page.locator(".rl-picture").first).to_be_visible()
    assert requests == []

    item_id = run.recommend(select_example_pair(run.loaded)[0]).item_id[0]
    with page.expect_response(f"{base_url}/{item_id}.svg"):
        page.get_by_text("Load item pictures").click()
    assert (f"/{item_id}.svg", f"http://127.0.0.1:{port}/") in requests
    open_sidebar_page(page, "Items")
    expect(page.locator(".rl-picture > div")).to_have_count(1)
    page.close()
