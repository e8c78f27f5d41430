"""Fixtures that need no real data: a small synthetic sample, a tiny encoder, and copies of the demo."""

import os
import shutil
import sys

import pytest
import torch

import recsys
from recsys.core.paths import APP_DIRECTORY, DEMO_DIRECTORY, RUN_VARIABLE
from recsys.data.synthetic import generate_sample
from recsys.text.segmentation import split_words

# The test files share the cores, so each process, and each that it starts, uses one thread.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

MAIN_MODULE = sys.modules["__main__"]
SLOWEST_FILES = ("test_browser.py", "test_dask.py", "test_explainer.py")
INTEGRATION_FIXTURES = {"encoder", "open_page", "browser"}
QUICK_SETTINGS = {
    "topics.fewest": 4,
    "topics.most": 5,
    "topics.iterations": 30,
    "hnner.epochs": 2,
    "hnner.embedding_size": 16,
    "hnner.side_sentences": 8,
    "dlur.epochs": 2,
    "dlur.text_epochs": 1,
    "dlur.candidates": 20,
    "dlur.side_sentences": 6,
}


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects
def pytest_collection_modifyitems(items):
    """Mark tests by the fixtures that they use, and schedule the slowest files first."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        if INTEGRATION_FIXTURES & set(item.fixturenames) or item.get_closest_marker("network"):
            item.add_marker("integration")
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(autouse=True)
def restored_main_module():
    """AppTest leaves its page as `__main__`, which a study's processes would then run."""
    yield
    sys.modules["__main__"] = MAIN_MODULE


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REVIEWLENS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("REVIEWLENS_CHECKPOINTS", str(tmp_path_factory.mktemp("checkpoints")))
        yield


@pytest.fixture(autouse=True)
def idle_preloader():
    """A page's preloading thread would import, and draw random numbers, during the next test."""
    yield
    if preload := sys.modules.get("recsys.ui.preload"):
        preload.finish_preloading()


@pytest.fixture(scope="session")
def sample():
    return generate_sample(user_count=60)


@pytest.fixture(scope="session")
def encoder(sample, tmp_path_factory):
    """The directory of a real BERT that is tiny and untrained."""
    from transformers import BertConfig, BertModel, BertTokenizer

    directory = tmp_path_factory.mktemp("encoder")
    words = sorted({word for text in sample.reviews.text for word in split_words(text)})
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", ",", "'", *words])
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def train(sample, encoder):
    """`recsys.train` with settings that finish in a few seconds."""

    def train_small_run(output_directory, reviews=None, *, settings=None, **options):
        options = {"items": sample.items, "encoder": encoder, "device": "cpu", **options}
        reviews = sample.reviews if reviews is None else reviews
        return recsys.train(reviews, output_directory, settings=QUICK_SETTINGS | (settings or {}), **options)

    return train_small_run


def copy_run(source, destination):
    """Load a copy of a run, without the analyst's work that another test may have left in it."""
    return recsys.load(shutil.copytree(source, destination, ignore=shutil.ignore_patterns("work")), device="cpu")


@pytest.fixture(scope="session")
def run(train, tmp_path_factory):
    """Every default model on the small sample. Tests that write to a run use `run_copy`."""
    return train(tmp_path_factory.mktemp("runs") / "small")


@pytest.fixture
def run_copy(run, tmp_path):
    return copy_run(run.path, tmp_path / "copy")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The committed demo, fully trained with the real encoder. Tests that write to it use `demo_copy`."""
    return copy_run(DEMO_DIRECTORY, tmp_path_factory.mktemp("demo") / "shipped")


@pytest.fixture
def demo_copy(tmp_path):
    return copy_run(DEMO_DIRECTORY, tmp_path / "shipped")


@pytest.fixture
def open_page(monkeypatch):
    """A function that runs one page of the dashboard on a run, as if from a link with these query parameters."""
    from streamlit.testing.v1 import AppTest

    def run_page(run, name="explain", /, **query):
        monkeypatch.setenv(RUN_VARIABLE, str(run.path))
        app = AppTest.from_file(APP_DIRECTORY / "recsys" / "ui" / "router.py", default_timeout=60)
        app.query_params.update(query)
        app.run()
        if name != "explain":
            app.switch_page(str(APP_DIRECTORY / "pages" / f"{name}.py")).run()
        assert not app.exception
        return app

    return run_page
