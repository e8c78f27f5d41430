"""The dashboard in Chromium, against a test server on 127.0.0.1."""

import json
import shutil
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

import recsys
from tests.ui.browser import choose_option, download_export, get_metric, get_query, get_user, upload_file, wait_for_page

MARKUP_TEXT = "paid 20$, worth 5$ *sigh* ![](x.png) <img src=y.png> <b>bold</b> <!-- café 👍"
FAST_CONFIG = """
topics = {most = 2, iterations = 10}
hnner = {epochs = 1, embedding_size = 16}
dlur = {epochs = 1, text = "none"}
"""


@pytest.fixture(scope="module", autouse=True)
def markup_run(train, sample, runs_directory):
    """A served run named `markup`, whose texts and titles all look like markup."""
    reviews = sample.reviews.assign(text=MARKUP_TEXT + "\n" + sample.reviews.text)
    items = sample.items.assign(title=MARKUP_TEXT + sample.items.title)
    train(runs_directory / "markup", reviews, items=items).rename_topic(1, MARKUP_TEXT)


@pytest.mark.parametrize("page_name", ["topics", "items", "cases", "recommend", "explain"])
def test_deep_link_opens_page_with_literal_text(page, page_name):
    """The first case is the server's first request, so it also covers a deep link during startup."""
    page.goto(f"/{'' if page_name == 'explain' else page_name}?run=markup")
    wait_for_page(page, page_name.title())
    links = page.get_by_test_id("stSidebarNavLink")
    expect(links).to_contain_text(["Explain", "Recommend", "Cases", "Topics", "Items", "Compare"])
    expect(page.get_by_test_id("stMain").get_by_text(MARKUP_TEXT).locator("visible=true").first).to_be_visible()
    expect(page.locator(".katex")).to_have_count(0)
    assert page.locator("link[rel~=icon]").get_attribute("href").startswith(("data:", "./", "/"))


def test_compare_shows_verdict_and_literal_text(page):
    page.goto("/compare?run=markup")
    wait_for_page(page, "Compare")
    expect(page.get_by_role("heading", name="Is the text worth it?")).to_be_visible()
    page.get_by_role("tab", name="One pair").click()
    expect(page.locator(".rl-row").get_by_text("<img src=y.png>").first).to_be_visible()


@pytest.mark.parametrize(("theme", "width"), [("light", 1400), pytest.param("dark", 800, marks=pytest.mark.slow)])
def test_topic_map_fits_viewport_without_network(page, demo, theme, width):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 1600})
    page.goto("/topics")
    circles = page.frame_locator("iframe").first.locator("circle.dot")
    expect(circles).to_have_count(demo.loaded.context.topics.topic_count)
    for circle in circles.all():
        box = circle.bounding_box()
        assert 0 < box["x"] + box["width"] / 2 < width


def test_sentence_toggles_by_mouse_and_keyboard(page, demo):
    page.goto("/")
    wait_for_page(page, "Explain")
    explanation = demo.explain(get_user(page, demo), get_query(page)["item"])
    top_sentence = max(explanation.sentences, key=lambda sentence: abs(sentence.effect))
    row = page.get_by_role("button", name=top_sentence.text)
    row.click()
    expect(get_metric(page, "Predicted rating")).to_have_text(f"{explanation.prediction - top_sentence.effect:.2f}")
    expect(row).to_have_attribute("aria-pressed", "true")
    row.press("Enter")
    expect(get_metric(page, "Predicted rating")).to_have_text(f"{explanation.prediction:.2f}")
    row.press("End")
    expect(page.get_by_role("button", name=explanation.sentences[-1].text)).to_be_focused()


def test_tab_key_enters_open_download_menu(page):
    page.goto("/")
    wait_for_page(page, "Explain")
    page.get_by_role("button", name="Download").press("Enter")
    expect(page.get_by_role("button", name="(.html), ids hidden")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="ids hidden").first).to_be_focused()


def test_downloads_match_screen_when_pair_changes(page):
    page.goto("/")
    wait_for_page(page, "Explain")
    first_export = json.loads(download_export(page, "json"))
    assert first_export["item_id"] == get_query(page)["item"]
    page.keyboard.press("Escape")
    page.get_by_role("combobox", name="Item").click()
    page.get_by_role("option").nth(2).click()
    page.wait_for_url(lambda url: f"item={first_export['item_id']}" not in url)
    wait_for_page(page, "Explain")
    second_export = json.loads(download_export(page, "json"))
    assert second_export["item_id"] == get_query(page)["item"] != first_export["item_id"]
    assert second_export["title"] in download_export(page, "html")
    expect(get_metric(page, "Predicted rating")).to_have_text(f"{second_export['prediction']:.2f}")


def test_recommendation_opens_in_explain_with_its_model(page, demo):
    user_id = demo.data.user_ids[1]
    page.goto(f"/recommend?user={user_id}")
    wait_for_page(page, "Recommend")
    page.get_by_role("button", name="Explain ").nth(2).click()
    wait_for_page(page, "Explain")
    expect(get_metric(page, "Rank").first).to_have_text("3")
    assert (get_query(page)["item"], get_query(page)["model"]) == (demo.recommend(user_id).item_id[2], "dlur")
    page.go_back()
    wait_for_page(page, "Recommend")
    assert get_user(page, demo) == user_id


def test_recommendations_change_when_history_item_is_removed(page, demo):
    page.goto(f"/recommend?user={demo.data.user_ids[1]}")
    wait_for_page(page, "Recommend")
    page.locator(".rl-row[data-value]").first.click()
    expect(page.locator(".rl-card .rl-tag").filter(has_text="was").first).to_be_visible()


def test_uploaded_file_is_trained_and_explained(page, runs_directory, sample, encoder):
    shutil.copytree(encoder, runs_directory / "_data" / "tiny")
    column_names = {"user_id": "Customer", "item_id": "![](x.png), $a$", "rating": "Stars", "text": "Comment"}
    reviews = sample.reviews.rename(columns=column_names)[list(column_names.values())]
    page.set_viewport_size({"width": 1400, "height": 2400})  # scrolling would close an open list
    page.goto("/data")
    upload_file(page, "reviews", "my $own$.csv", reviews.to_csv(sep=";", index=False))
    expect(page.get_by_role("combobox", name="What was reviewed")).to_have_value(column_names["item_id"])
    expect(get_metric(page, "Reviews")).to_have_text(f"{len(reviews):,}")
    page.get_by_text("Encoder and settings").click()
    upload_file(page, "settings", "quick.toml", FAST_CONFIG)
    expect(page.get_by_text("With default sizes, about")).to_be_visible()
    choose_option(page, "Encoder", "tiny")
    wait_for_page(page, "Data")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()

    page.goto("about:blank")
    page.goto("/data")
    expect(page.get_by_text("Training on my $own$.csv: done.")).to_be_visible(timeout=180_000)
    page.locator(".st-key-explore-my-own").get_by_role("button").click()
    wait_for_page(page, "Explain")
    run = recsys.load(runs_directory / "my-own")
    explanation = run.explain(get_user(page, run), get_query(page)["item"])
    assert run.manifest.configs["hnner"]["encoder"].endswith("tiny")
    expect(get_metric(page, "Predicted rating")).to_have_text(f"{explanation.prediction:.2f}")
    expect(page.get_by_role("button", name=explanation.sentences[0].text).first).to_be_visible()


@pytest.mark.slow
def test_uploaded_file_is_trained_and_explained_when_it_has_no_ids(page, runs_directory, sample, encoder):
    shutil.copytree(encoder, runs_directory / "_data" / "small")
    reviews = sample.reviews[["rating", "text", "timestamp"]].set_axis(["Sterne", "Meinung", "Wann"], axis=1)
    page.set_viewport_size({"width": 1400, "height": 2400})
    page.goto("/data")
    upload_file(page, "reviews", "notes-app.csv", reviews.to_csv(index=False))
    expect(get_metric(page, "Items")).to_have_text("1")
    page.get_by_text("Encoder and settings").click()
    choose_option(page, "Encoder", "small")
    upload_file(page, "settings", "quick.toml", FAST_CONFIG)
    expect(page.get_by_role("combobox", name="Settings file")).to_have_value("quick.toml")
    wait_for_page(page, "Data")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("Training on notes-app.csv: done.")).to_be_visible(timeout=180_000)
    page.locator(".st-key-explore-notes-app").get_by_role("button").click()
    wait_for_page(page, "Explain")
    run = recsys.load(runs_directory / "notes-app")
    explanation = run.explain(get_user(page, run), "notes-app")
    assert (explanation.mode, explanation.split) == ("review-given", "test")
    expect(get_metric(page, "Predicted rating")).to_have_text(f"{explanation.prediction:.2f}")
    expect(page.get_by_role("button", name=explanation.sentences[0].text).first).to_be_visible()

    page.get_by_text("Edit the review").click()
    page.get_by_role("textbox", name="Review").fill("المنتج ممتاز جدا.")
    page.get_by_role("button", name="Rate this text").click()
    expect(page.locator(".rl-row .rl-text", has_text="ممتاز")).to_have_css("direction", "rtl")


@pytest.mark.integration
def test_server_accepts_only_local_host_header(port):
    def request_handshake(host):
        connection = HTTPConnection("127.0.0.1", port, timeout=10)
        upgrade_headers = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-WebSocket-Key": "A" * 22 + "==", **upgrade_headers}
        connection.request("GET", "/_stcore/stream", headers=headers)
        return connection.getresponse().status

    assert request_handshake(f"localhost:{port}") == 101
    assert request_handshake(f"elsewhere.invalid:{port}") == 403
