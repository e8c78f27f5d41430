"""The models of docs/development/adding-a-model.md, added as that page says, reach training, Explain and Compare."""

import contextlib
import re
import shlex

import pytest

import recsys
from recsys.cli.entry_point import main
from recsys.core.paths import APP_DIRECTORY
from recsys.models import baselines, registry
from tests.ui.app_helpers import get_raw_html

PAGE = (APP_DIRECTORY / "docs" / "development" / "adding-a-model.md").read_text(encoding="utf-8")
TOPIC_ARGUMENTS = ["--set=topics.fewest=4", "--set=topics.most=4", "--set=topics.iterations=10"]

pytestmark = pytest.mark.integration


def register_example_models(directory, patch):
    for file_name, source in re.findall(
        r"`recsys/models/baselines/(\w+\.py)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL
    ):
        (directory / file_name).write_text(source, encoding="utf-8")
    patch.setattr(baselines, "__path__", [*baselines.__path__, str(directory)])
    namespace = dict(vars(registry))
    exec("\n".join(re.findall(r"^\+(from .*)", PAGE, re.MULTILINE)), namespace)
    for name, expression in re.findall(r'^\+ +"(.*?)": (.*),$', PAGE, re.MULTILINE):
        patch.setitem(registry.MODELS, name, eval(expression, namespace))


@pytest.fixture(scope="module")
def example_run(sample, tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    sample.reviews.to_csv(directory / "reviews.csv", index=False)
    arguments = shlex.split(re.search(r"^recsys (train .*)", PAGE, re.MULTILINE)[1])
    with pytest.MonkeyPatch.context() as patch:
        register_example_models(directory, patch)
        with contextlib.chdir(directory):
            assert main([*arguments, *TOPIC_ARGUMENTS]) == 0
        yield recsys.load(directory / "checkpoints" / "mine")


def test_setting_reaches_config(example_run):
    assert example_run.loaded.get_model("length").config.penalty == 5


def test_neural_example_reduces_training_loss(example_run):
    curves = example_run.loaded.load_training_record("id-mlp")["curves"]
    assert curves[-1]["loss"] < curves[0]["loss"]


@pytest.mark.parametrize("name", ["length", "id-mlp"])
def test_loaded_example_matches_held_out_predictions(example_run, name):
    expected = example_run.loaded.load_held_out(name).query("mode == 'history-only'")
    pairs = example_run.data.reviews.iloc[expected.row][["user_id", "item_id"]]
    assert example_run.predict(pairs, model=name).prediction.tolist() == pytest.approx(expected.value.tolist())


def test_explain_page_shows_closed_form_example(example_run, open_page):
    user_id, item_id = example_run.data.reviews.query("text != ''").iloc[0][["user_id", "item_id"]]
    page = open_page(example_run, "explain", user=user_id, item=item_id)
    explanation = example_run.explain(user_id, item_id, model="length")
    assert ["LENGTH"] in [selectbox.options for selectbox in page.selectbox]
    assert page.metric[0].value == f"{explanation.prediction:.2f}"
    assert all(sentence.effect for sentence in explanation.sentences)


def test_compare_page_lists_closed_form_example(example_run, open_page):
    html = get_raw_html(open_page(example_run, "compare", mode="review-given"))
    assert "LENGTH" in html
    assert f"{example_run.evaluate().set_index('mode').rmse['review-given']:.4f}" in html
