import numpy as np

from recsys.core.modes import HISTORY_ONLY
from tests.models.helpers import build_model, list_trained_parameters


def test_every_attention_parameter_gets_gradient(run):
    model = build_model("hnner", run.loaded.context, run.manifest.configs["hnner"])
    names = [name for name, _ in model.network.named_parameters()]
    attention_names = {name for name in names if ".state_projection.weight" in name or "_attention." in name}
    attention_names.add("review-given.text_encoder.lexicon_attention_weight")
    assert len(attention_names) >= 12
    assert attention_names <= list_trained_parameters(model)


def test_collate_selects_biases_by_out_of_fold_and_not_by_training_mode(run):
    model = build_model("hnner-e", run.loaded.context, {})
    model.bias_model.fit()
    review_indices = run.data.train_indices[:20]
    inputs = model.build_inputs(run.data.get_review_pairs(review_indices), HISTORY_ONLY)
    expected = model.bias_model.out_of_fold_biases[review_indices]
    model.network.eval()
    np.testing.assert_allclose(model.collate(inputs, out_of_fold=True).biases, expected, atol=1e-6)
    model.network.train()
    assert not np.allclose(model.collate(inputs).biases, expected, atol=1e-3)
