"""What a CPU can verify of the GPU path. The `meta` device holds no values, so any read by the host raises."""

import pytest
import torch

from recsys.runs.loaded_run import LoadedRun


def load_meta_model(run, name):
    model = LoadedRun(run.path, torch.device("meta")).get_model(name)
    model.network.train()
    return model


def build_training_batch(model, mode):
    data = model.context.data
    return model.build_inputs(data.get_review_pairs(data.train_indices[:12]), mode)


@pytest.mark.parametrize("mode", ["review-given", "history-only"])
def test_hnner_training_step_reads_nothing_from_device(run, mode):
    model = load_meta_model(run, "hnner")
    model.bias_model.fit()
    loss = model.score_batch(build_training_batch(model, mode), out_of_fold=True).score.sum()
    loss.backward()
    assert loss.is_meta


def test_dlur_training_step_reads_nothing_from_device(run):
    model = load_meta_model(run, "dlur")
    model.fit_frozen_tables()
    inputs = build_training_batch(model, "ranking")
    loss = model.score_batch(inputs, out_of_fold=True).score.sum() + model.build_losses().compute_retrieval_loss(inputs)
    loss.backward()
    assert loss.is_meta
