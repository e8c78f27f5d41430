"""Small files that stand for real exports, through the commands and the API with no option unless one is named."""

import json
import re
import shutil
from pathlib import Path

import docx
import pandas as pd
import pytest

import recsys
from recsys import UserError
from recsys.cli.entry_point import main
from recsys.core.io import write_json
from recsys.data.defaults import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from recsys.data.readers.reviews import read_reviews
from recsys.evaluation.case_selection import select_case_groups
from recsys.explain import notices
from recsys.runs.config_resolution import resolve_configs
from recsys.runs.manifest import MANIFEST_FILE
from recsys.studies.planning import plan_studies
from recsys.studies.text_benefit import assess_text_benefit
from recsys.text.encoder.transformer import Encoder

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
GERMAN = ["Sehr gut, leider zu laut.", "Das Gerät ist kaputt", "Tolle App", "Die Lieferung war schnell."]


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Run `recsys ARGUMENTS` in an empty directory, and return its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def call_main(*arguments):
        capsys.readouterr()
        return main(list(map(str, arguments))), *capsys.readouterr()

    return call_main


EXPECTED_FACTS = {
    "anonymous-name.csv": {"rows": 6, "users": 6, "mean_rating": pytest.approx(2.67, abs=0.005)},
    "review-looks-like-header.csv": {"rows": 3, "users": 3, "items": 2, "user_id": "Shopper"},
    "text-is-an-id.csv": {"text": "caption", "unused_columns": ["id_review"]},
    "text-not-found.csv": {"rows_with_text": 3, "text": "review_description"},
    "date-not-found.csv": {"timestamp": "at", "rows": 2, "mean_rating": 4.5},
    "author-is-not-the-user.csv": {"rows": 3, "items": 3, "rows_with_text": 3, "rows_with_date": 3, "user_id": None},
    "no-user.csv": {"rows": 3, "users": 3, "items": 2},
    "no-item.csv": {"rows": 3, "items": 1},
    "no-user-no-item.csv": {"rows": 3, "items": 1},
    "plain-names.csv": {"user_id": "consumer_id", "item_id": "App"},
    "product-handle.csv": {"rows": 2, "item_id": "product_handle"},
    "ratings.dat": {"rows": 3, "users": 2, "items": 2, "rows_with_date": 3},
    "u.data": {"rows": 3, "users": 2, "items": 2, "rows_with_date": 3},
    "nested.json": {"rows": 2, "user_id": "consumer.id", "rows_with_date": 2},
    "thumbs.csv": {"rows": 2, "highest_rating": 1, "lowest_rating": 0, "scale": [0, 1]},
    "one-rounded-id.csv": {"rows": 29, "dropped": {"id was rounded by a spreadsheet": 1}},
    "sheet-per-shop.xlsx": {"rows": 4, "items": 2, "item_id": "sheet"},
    "sheet-per-shop.xlsx --sheet=South shop": {"rows": 2, "items": 1},
    "first-of-month.csv --day-first": {"rows_with_date": 12, "first_date": "2024-01-01", "last_date": "2024-12-01"},
    "first-of-month.csv --month-first": {"last_date": "2024-01-12"},
    "relative-dates.csv": {"rows": 2, "rows_with_date": 0},
    "u.data --header-row=0": {"rows": 3},
    "nested.json --columns=user_id=consumer.displayName": {"user_id": "consumer.displayName"},
}


@pytest.mark.parametrize("command", EXPECTED_FACTS)
def test_inspect_reports_expected_facts(run_command, command):
    name, *options = command.split(" ", 1)
    status, output, _ = run_command("inspect", INPUTS / name, "--json", *options)
    facts = json.loads(output)
    assert status == 0
    assert facts["rows"] + sum(facts["dropped"].values()) == facts["rows_read"]
    expected = EXPECTED_FACTS[command]
    assert {name: (facts | facts["columns"]).get(name) for name in expected} == expected


def test_nested_json_gives_user_ids():
    assert read_reviews(INPUTS / "nested.json").table.user_id.tolist() == ["c0", "c1"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("tar-named.json", "It is a tar archive"),
        ("first-of-month.csv", "--day-first or --month-first"),
        ("no-user.csv --sheet=A", "has no sheets. Omit --sheet"),
        ("nested.json --header-row=1", "has no header row. Omit --header-row"),
        ("no-user.csv --item-columns=title=A", "Use --items, or omit --item-columns"),
    ],
)
def test_inspect_reports_cause_of_error(run_command, command, cause):
    name, *options = command.split()
    status, _, errors = run_command("inspect", INPUTS / name, *options)
    assert status == 2
    assert cause in errors


def test_inspect_notes_relative_dates(run_command):
    notes = json.loads(run_command("inspect", INPUTS / "relative-dates.csv", "--json")[1])["notes"]
    assert any("'relative_date' has dates such as '3 days ago'" in note for note in notes)


def test_rows_are_kept_when_relative_dates_are_selected():
    assert len(read_reviews(INPUTS / "relative-dates.csv", columns={"timestamp": "relative_date"}).table) == 2


def test_train_prints_selected_options(run_command):
    _, _, errors = run_command("train", INPUTS / "text-is-an-id.csv", "--out=run", "--models=bias")
    lines = errors.splitlines()
    assert "Columns: user_id=username, item_id=business, rating=rating, text=caption" in lines
    assert {"Unused columns: id_review", "Split: random", "Rating scale: 1 to 5", "Encoder: none"} <= set(lines)


def test_commands_warn_when_catalog_is_small(run_command):
    _, _, errors = run_command("train", INPUTS / "all-items-reviewed.csv", "--out=run", "--models=popularity")
    assert "With only 4 items, HR@10 and HR@20 are meaningless" in errors
    assert "every user has already reviewed all 4 items" in run_command("recommend", "run", "--out=top.csv")[2]


@pytest.fixture(scope="module")
def real_encoder():
    from recsys.text.encoder.files import find_revision

    try:
        find_revision(ENGLISH_ENCODER)
    except UserError:
        pytest.skip("The default encoder cannot be downloaded")


@pytest.mark.integration
@pytest.mark.network
def test_train_reports_test_metrics_when_each_user_has_one_review(run_command, real_encoder):
    _, output, _ = run_command("train", INPUTS / "one-review-each.csv", "--out=run", "--models=bias,hnner")
    assert "review-given, on 20 test rows" in output
    metrics = json.loads(run_command("evaluate", "run", "--on", INPUTS / "one-review-each-new.csv", "--json")[1])
    assert next(row["rmse"] for row in metrics if row["mode"] == "review-given") == pytest.approx(0.63, abs=0.08)


@pytest.mark.network
def test_explain_marks_arabic_text_as_right_to_left_with_notice(run_command, demo, real_encoder):
    text = (INPUTS / "rtl-review.txt").read_text(encoding="utf-8")
    for name in ("out.html", "out.docx"):
        arguments = ["--user=user-0001", "--item=item-0155", f"--text={text}", f"--out={name}"]
        assert notices.ENGLISH_ONLY in run_command("explain", demo.path, *arguments)[1]
    assert re.search(r'<(p|td)[^>]* dir="auto">(<span[^>]*>)?المنتج', Path("out.html").read_text(encoding="utf-8"))
    paragraphs = docx.Document("out.docx").element.body.xpath(".//w:p[w:pPr/w:bidi]")
    assert paragraphs
    assert all(paragraph.text[0] in text for paragraph in paragraphs)


def test_explain_adds_language_notice_only_for_foreign_text(run):
    user_id, item_id = run.data.reviews.iloc[0][["user_id", "item_id"]]
    assert notices.OTHER_LANGUAGE in run.explain(user_id, item_id, text=GERMAN[1]).notices
    assert notices.OTHER_LANGUAGE not in run.explain(user_id, item_id, text="Bad lid. Bad seal. Bad buy.").notices


def test_default_encoder_is_multilingual_when_reviews_are_not_english(run_command, tmp_path, monkeypatch):
    pd.DataFrame({"rating": [5, 1, 5, 4], "text": GERMAN}).to_csv("de.csv", index=False)
    assert json.loads(run_command("inspect", "de.csv", "--json")[1])["encoder"] == MULTILINGUAL_ENCODER

    def fail_download(name):
        raise UserError(f"Would download {name}")

    monkeypatch.setattr("recsys.training.pipeline.find_revision", fail_download)
    assert f"Would download {MULTILINGUAL_ENCODER}" in run_command("train", "de.csv", "--out=run")[2]
    assert f"download {ENGLISH_ENCODER}" in run_command("train", "de.csv", "--out=run", "--encoder", ENGLISH_ENCODER)[2]


def test_paper_preset_uses_multilingual_bert_when_reviews_are_not_english():
    configs = resolve_configs(["hnner-i"], "paper", None, None, {}, multilingual=True)
    assert configs["hnner-i"].encoder == "google-bert/bert-base-multilingual-cased"


def test_train_uses_split_column_and_reports_crossing_duplicates(train, sample, tmp_path, capsys):
    reviews = sample.reviews.head(100).assign(split=["train", "train", "valid", "test"] * 25)
    duplicate = reviews[reviews.text != ""].query("split == 'train'").head(1).assign(item_id="variant", split="test")
    reviews = pd.concat([reviews, duplicate])
    run = train(tmp_path / "run", reviews, models="bias")
    assert (run.manifest.split, run.data.reviews.split.tolist()) == ("column", reviews.split.tolist())
    assert "split holds out 1 review whose text" in capsys.readouterr().err


def test_split_column_is_attribute_when_values_are_not_partitions(sample):
    reviews = read_reviews(sample.reviews.head(40).assign(split=["A", "B"] * 20))
    assert "split" not in reviews.columns
    assert "attribute:split" in reviews.table


def test_scale_is_1_to_5_when_ratings_are_4_and_5(train, sample, tmp_path):
    reviews = sample.reviews[sample.reviews.rating >= 4]
    run = train(tmp_path / "run", reviews, models="bias")
    assert (run.data.scale, run.data.is_low_rating(4)) == ((1, 5), False)


def test_train_needs_overwrite_when_scale_changes(train, tmp_path):
    run = train(tmp_path / "run", models="bias")
    with pytest.raises(UserError, match=r"holds a run made with.*scale"):
        train(run.path, models="bias", scale=(0, 10))
    assert train(run.path, models="bias", scale=(0, 10), overwrite=True).data.scale == (0, 10)


def test_train_rejects_scale_when_ratings_are_outside_it(train, tmp_path):
    with pytest.raises(UserError, match="from 1 to 5, which is outside the rating scale 1,3"):
        train(tmp_path / "run", models="bias", scale=(1, 3))


def test_scale_is_training_range_when_manifest_has_none(train, sample, tmp_path):
    """That is how format 1 stored a run, and passing `scale` resumes it."""
    reviews = sample.reviews[sample.reviews.rating >= 4]
    run = train(tmp_path / "run", reviews, models="bias", scale=(4, 5))
    fields = run.manifest.model_dump(exclude={"scale", "columns"}) | {"format_version": 1}
    write_json(run.path / MANIFEST_FILE, fields)
    assert recsys.load(run.path).data.scale == (4, 5)
    assert train(run.path, reviews, models="bias", scale=(4, 5)).manifest.stages == run.manifest.stages


def test_partial_item_file_keeps_other_titles_unless_overwriting(train, sample, tmp_path):
    titles = train(tmp_path / "run", models="bias").data.items.title
    update = pd.DataFrame({"Ref": [titles.index[0]], "Film title": ["Renamed"]})
    assert train(tmp_path / "run", models="bias", items=update).data.items.title.tolist() == ["Renamed", *titles[1:]]
    replaced = train(tmp_path / "run", models="bias", items=update, overwrite=True)
    assert set(replaced.data.items.title) == {"Renamed", ""}


def test_run_stores_review_and_item_attributes(train, sample, tmp_path):
    reviews = sample.reviews.assign(country=lambda rows: rows.index.map(lambda row: ["us", "gb"][row % 2]))
    items = sample.items.assign(city=lambda rows: rows.index.map(lambda row: ["Oslo", "Lima"][row % 2]))
    original_stages = train(tmp_path / "run", models="bias").manifest.stages
    run = train(tmp_path / "run", reviews, items=items, models="bias")
    assert run.manifest.stages["bias"] == original_stages["bias"]
    attributes = recsys.load(run.path).get_attributes()
    assert attributes.index.tolist() == run.data.reviews.review_id.tolist()
    assert attributes.country.tolist() == reviews.country.tolist()
    assert attributes.city.tolist() == items.set_index("item_id").city[reviews.item_id].tolist()


@pytest.fixture(scope="module")
def app_export(sample):
    return sample.reviews[["rating", "text", "timestamp"]].rename(columns={"text": "caption", "timestamp": "at"})


@pytest.fixture(scope="module")
def app_run(train, app_export, tmp_path_factory):
    """One product, and no user column."""
    directory = tmp_path_factory.mktemp("app")
    app_export[:-40].to_csv(directory / "notes.csv", index=False)
    return train(directory / "run", directory / "notes.csv", items=None)


@pytest.fixture(scope="module")
def shop_run(train, sample, tmp_path_factory):
    """Several products, and no user column."""
    return train(tmp_path_factory.mktemp("shop") / "run", sample.reviews.drop(columns="user_id"))


def test_train_fits_rating_models_when_file_has_one_item(app_run):
    assert (app_run.model_names, list(app_run.data.item_ids)) == (["bias", "hnner"], ["notes"])
    assert set(app_run.evaluate().split) == {"test"}
    assert app_run.recommend().empty
    assert [len(group.cases) for group in select_case_groups(app_run.loaded, "hnner", "review-given")[:2]] == [3, 3]
    assert [result.outcome for result in assess_text_benefit(app_run.loaded)] == ["untested", "unknown"]
    variants = plan_studies(app_run.loaded, ["baselines"], 1).studies[0].variants
    assert {mode for variant in variants for mode in variant.modes} == {"review-given", "history-only"}


def test_evaluate_skips_known_reviews_of_later_export(app_run, app_export, tmp_path):
    app_export[::-1].to_csv(tmp_path / "next month.csv", index=False)
    counts = app_run.evaluate(tmp_path / "next month.csv").attrs
    assert counts["skipped"] == {"already in the run": len(app_export) - 40}
    assert counts["scored"] == {"unknown user": 40}


def test_predict_uses_columns_and_item_of_training_file(app_run, app_export):
    predictions = app_run.predict(app_export[app_export.caption != ""].head(3))
    assert predictions[["item_id", "mode"]].to_numpy().tolist() == [["notes", "review-given"]] * 3


def test_evaluate_skips_known_review_when_author_becomes_placeholder(train, app_export, tmp_path):
    reviews = app_export[app_export.caption != ""].head(40).assign(user=[f"name {index}" for index in range(40)])
    reviews.loc[reviews.index[-4:], "user"] = "Sam"
    run = train(tmp_path / "run", reviews[:-3], items=None, models="bias")
    assert run.evaluate(reviews).attrs["skipped"] == {"already in the run": 37}


def test_split_is_independent_of_file_name(app_run, train, tmp_path):
    renamed = shutil.copy(app_run.path.parent / "notes.csv", tmp_path / "notes (2).csv")
    run = train(tmp_path / "run", renamed, items=None, models="bias")
    assert run.data.partitions.tolist() == app_run.data.partitions.tolist()


PAGE_TEXTS = {
    "explain": "No user has a second review",
    "recommend": "all reviews are of one item|no history to learn tastes from",
    "cases": "Actual rating",
    "topics": "No user has a second review",
    "items": "out of 5",
    "compare": "Reading a review (cuts|raises) the typical error",
    "diagnose": "is typically off by",
}


@pytest.mark.parametrize("run_name", ["app_run", "shop_run"])
def test_pages_render_when_users_have_no_history(request, open_page, run_name, monkeypatch):
    monkeypatch.setattr(Encoder, "is_available", False)  # so that no page spends time on preloading it
    run = request.getfixturevalue(run_name)
    for page, pattern in PAGE_TEXTS.items():
        app = open_page(run, page)
        html = " ".join("".join(element.proto.body for element in app.get("html")).split())
        assert re.search(pattern, html), page
        assert "has no model" not in html, page


def test_explain_page_lists_reviews_by_text_when_users_have_no_history(app_run, open_page):
    app = open_page(app_run, mode="history-only")
    review_selector = next(box for box in app.selectbox if box.label == "Review")
    review = app_run.data.reviews.query("text != ''").iloc[0]
    assert any(
        option.startswith(f"Rated {review.rating:g} · “{review.text[:20]}") for option in review_selector.options
    )
    assert [metric.label for metric in app.metric] == ["Predicted rating", "Actual rating"]
    assert notices.NO_HISTORIES in "".join(element.proto.body for element in app.get("html"))
