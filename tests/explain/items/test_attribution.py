from dataclasses import replace

import numpy as np
import pytest

from recsys.explain.attribution import MaskedScorer, build_singleton_sets
from recsys.explain.items.attribution import compute_sentence_effects, subsample_within_budget


@pytest.mark.parametrize("max_sentence_count", [1, 3, 256])
def test_batched_effects_match_single_review_effects(demo, monkeypatch, max_sentence_count):
    model, counts = demo.loaded.get_model("hnner"), demo.loaded.context.corpus.sentence_counts
    review_indices = np.concatenate([np.flatnonzero(counts == count)[:2] for count in np.unique(counts[counts > 0])])
    monkeypatch.setattr(model, "input_limits", replace(model.input_limits, review_sentence_count=max_sentence_count))
    expected = []
    for review_index in review_indices:
        pair = demo.data.get_review_pairs(np.array([review_index]))
        scorer = MaskedScorer(model, model.build_inputs(pair, "review-given"))
        expected.extend(scorer.score - scorer.score_removals("sentences", build_singleton_sets(scorer.slots)))
    assert list(compute_sentence_effects(model, review_indices).values()) == pytest.approx(expected, abs=1e-4)


def test_sample_is_smaller_when_each_mask_runs_encoder(demo, monkeypatch):
    model, review_indices = demo.loaded.get_model("hnner"), np.flatnonzero(demo.data.has_text)[:100]
    assert len(subsample_within_budget(model, review_indices)) == 100
    monkeypatch.setattr(model, "capabilities", replace(model.capabilities, encodes_each_mask=True))
    assert 1 < len(subsample_within_budget(model, review_indices)) < 30
