"""The code paths of large data, on small data with lowered thresholds."""

import shutil

import numpy as np
import pytest

import recsys
from recsys.core import io
from recsys.core.modes import HISTORY_ONLY, RANKING, SIDES_BY_MODE
from recsys.evaluation.statistics import significance
from recsys.inference import held_out
from recsys.models.dlur.features import Cooccurrence, build_cooccurrence_tables
from recsys.models.features import cache
from recsys.models.masks import InputMask, apply_mask
from recsys.reporting.text.caveats import list_caveats


@pytest.fixture
def sampled_ranking(monkeypatch):
    monkeypatch.setattr(held_out, "MAX_RANKING_SCORE_COUNT", 0)
    monkeypatch.setattr(held_out, "MIN_RANKING_SAMPLE_SIZE", 20)


def test_rankers_rank_same_sample_exactly_when_catalogue_is_large(run, sampled_ranking):
    review_indices = held_out.get_held_out_indices(run.loaded.context, RANKING).tolist()
    assert len(review_indices) == 20
    for name in run.loaded.list_models(RANKING):
        predictions, _ = held_out.predict_held_out(run.loaded.get_model(name))
        assert predictions.row.tolist() == review_indices
        assert (
            predictions.value.tolist() == run.loaded.load_held_out(name).set_index("row").value[review_indices].tolist()
        )


def test_ratings_are_not_sampled_when_catalogue_is_large(run, sampled_ranking):
    assert len(held_out.get_held_out_indices(run.loaded.context, HISTORY_ONLY)) == len(run.loaded.load_held_out("bias"))


def test_caveats_state_sample_size_when_catalogue_is_large(run, sampled_ranking):
    assert "random 20 of" in dict(list_caveats(run.loaded, run.evaluate()))["A sample"]


def test_sparse_cooccurrence_gives_same_scores_as_dense(run_copy):
    data, model = run_copy.data, run_copy.loaded.get_model("dlur")
    inputs = model.build_inputs(data.get_review_pairs(np.arange(40)), RANKING)  # includes training reviews
    mask = InputMask.build_unmasked(inputs, 40)
    mask.sequence[::3] = False
    inputs = apply_mask(model.context, inputs, mask)
    expected = model.compute_retrieval_scores(inputs).detach()
    model.cooccurrence = Cooccurrence(data, build_cooccurrence_tables(data), min_large_size=0)
    assert isinstance(model.collate(inputs).cooccurrence, list)
    np.testing.assert_allclose(model.compute_retrieval_scores(inputs).detach(), expected, atol=1e-5)


@pytest.fixture(scope="module")
def large_run_path(train, tmp_path_factory):
    """The `run` fixture's training, with its feature tables stored."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "MIN_LARGE_REVIEW_COUNT", 0)
        return train(tmp_path_factory.mktemp("large")).path


def explain_all_modes(run):
    user_id, item_id = run.data.reviews[["user_id", "item_id"]].iloc[run.data.train_indices[-1]]
    return [run.explain(user_id, item_id, mode=mode).model_dump(exclude={"provenance"}) for mode in SIDES_BY_MODE]


def test_feature_tables_are_stored_only_when_run_is_large(run, large_run_path):
    assert not list(run.path.rglob("derived-*"))
    names = {path.stem.removeprefix("derived-") for path in large_run_path.rglob("derived-*")}
    assert names == {"links", "words", "sentences", "openings"}


def test_memory_mapped_tables_give_same_explanations(run, large_run_path, monkeypatch):
    monkeypatch.setattr(io, "MIN_MAPPED_BYTES", 0)
    assert explain_all_modes(recsys.load(large_run_path, device="cpu")) == explain_all_modes(run)


def test_loaded_model_does_not_rebuild_stored_tables(large_run_path):
    feature_cache = recsys.load(large_run_path, device="cpu").loaded.get_model("dlur").feature_cache
    assert feature_cache.get_tables("links", lambda: pytest.fail("The stored tables were built again."))


def test_missing_table_is_reported_as_damage(large_run_path, tmp_path):
    path = shutil.copytree(large_run_path, tmp_path / "run")
    next(path.rglob("derived-words.safetensors")).unlink()
    with pytest.raises(recsys.UserError, match="'dlur' stage"):
        recsys.load(path).recommend("user-0001")


def test_interval_width_is_unchanged_when_users_are_resampled_in_groups(monkeypatch):
    rng, user_indices = np.random.default_rng(0), np.arange(3000).repeat(2)
    first, second = rng.normal(size=(2, 1, 3000)).repeat(2, axis=2)

    def compute_interval_width():
        difference = significance.compute_differences(first, [second], user_indices, lower_is_better=True).iloc[0]
        return difference.high - difference.low

    expected = compute_interval_width()
    monkeypatch.setattr(significance, "MAX_RESAMPLING_UNITS", 700)
    assert compute_interval_width() == pytest.approx(expected, rel=0.1)
