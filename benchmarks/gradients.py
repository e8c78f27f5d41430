"""Compare the word effects with Captum's integrated gradients, on the same HNNER and the same held-out reviews.

    python -m benchmarks.gradients RUN [--pairs 100] [--steps 20]

Needs `pip install -e ".[benchmarks]"`. The baseline is padding tokens and zero lexicon weights. The gradients pass
through the encoder and the network to the rating.
"""

import argparse
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

import recsys
from benchmarks.measurement import measure_seconds, run_timed
from recsys.core.modes import REVIEW_GIVEN
from recsys.evaluation.diagnostics.cache import shuffle_held_out_indices
from recsys.evaluation.diagnostics.faithfulness import MIN_WORD_COUNT, measure_word_removal
from recsys.explain.attribution import MaskedScorer
from recsys.models.hnner.model import HNNER
from recsys.models.hnner.text_encoders import WordBatch, WordEncoder
from recsys.text.encoder.alignment import TokenizedTexts
from recsys.text.encoder.transformer import Encoder, build_projection_matrix

BOOTSTRAP_SAMPLE_COUNT = 2000
COMPARED_METHODS = [("attention", "random"), ("effect", "random"), ("peer", "random"), ("effect", "peer")]

load_differentiable_model = cache(Encoder.load_model_copy)  # the shared model's oneDNN layers have no gradients


def compute_integrated_gradients(scorer: MaskedScorer, step_count: int) -> np.ndarray:
    """Return the attribution of each word of the scorer's review, shape (word_count,)."""
    model, corpus = scorer.model, scorer.inputs.corpus
    assert isinstance(model, HNNER)
    word_encoder, batch = model.get_network(REVIEW_GIVEN).text_encoder, model.collate(scorer.inputs)
    word_batch = batch.text
    if not (model.encoder and isinstance(word_encoder, WordEncoder) and isinstance(word_batch, WordBatch)):
        raise SystemExit("The run's hnner must encode text word by word.")
    tokenizer, transformer = load_differentiable_model(model.encoder, model.encoder.dtype)
    sentence_indices = scorer.inputs.sentence_indices.ravel()
    tokens = TokenizedTexts(tokenizer, list(map(corpus.get_sentence_text, sentence_indices)))
    token_ids = torch.from_numpy(tokens.token_ids)
    baseline_ids = token_ids.where(
        torch.isin(token_ids, torch.tensor(tokenizer.all_special_ids)), tokenizer.pad_token_id
    )
    pooling_matrix, _ = tokens.pool_words(torch.eye(len(token_ids)))  # (word_count, token_count)
    projection = build_projection_matrix(transformer.config.hidden_size)

    def predict_ratings(token_embeddings: Tensor, lexicon_weights: Tensor) -> Tensor:
        """The first dimension of both arguments, and of the result, is the integration step."""
        token_states = [
            transformer(inputs_embeds=sentence_embeddings.to(transformer.dtype)).last_hidden_state
            for sentence_embeddings in token_embeddings.split(tokens.token_counts.tolist(), 1)
        ]
        word_vectors = pooling_matrix @ torch.cat(token_states, 1).float() @ projection
        word_states = word_encoder.compute_word_states(word_vectors)
        scores = []
        for step_states, step_weights in zip(word_states, lexicon_weights, strict=True):
            step_words = replace(word_batch, word_states=step_states, lexicon_weights=step_weights)
            with patch.object(model, "collate", return_value=replace(batch, text=step_words)):
                scores.append(model.score_batch(scorer.inputs).score)
        return torch.cat(scores)

    embedding = transformer.requires_grad_(False).get_input_embeddings()
    lexicon_weights = word_batch.lexicon_weights[None]
    token_attributions, lexicon_attributions = IntegratedGradients(predict_ratings).attribute(
        inputs=(embedding(token_ids).float()[None], lexicon_weights),
        baselines=(embedding(baseline_ids).float()[None], torch.zeros_like(lexicon_weights)),
        n_steps=step_count,
    )
    word_attributions = (pooling_matrix > 0).float() @ token_attributions[0].sum(1).float()
    return (word_attributions + lexicon_attributions[0]).detach().numpy()


def print_removal_ratios(changes: pd.DataFrame) -> None:
    """Print ratios of the methods' mean rating changes, with 95% bootstrap intervals."""
    resamples = np.random.default_rng(0).integers(len(changes), size=(BOOTSTRAP_SAMPLE_COUNT, len(changes)))
    for method, baseline in COMPARED_METHODS:
        ratios = changes[method].to_numpy()[resamples].sum(1) / changes[baseline].to_numpy()[resamples].sum(1)
        low, high = np.quantile(ratios, [0.025, 0.975])
        ratio = changes[method].mean() / changes[baseline].mean()
        print(f"{method} over {baseline}: {ratio:.2f} ({low:.2f} to {high:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    run = recsys.load(arguments.run, device="cpu")
    context = run.loaded.context
    review_indices = shuffle_held_out_indices(context, REVIEW_GIVEN)
    review_indices = review_indices[context.corpus.text_lengths[review_indices] >= MIN_WORD_COUNT][: arguments.pairs]
    gradient_timings, explanation_timings = [], []

    def attribute_and_time(scorer: MaskedScorer) -> np.ndarray:
        review = run.data.reviews.iloc[scorer.inputs.pairs.target_indices[0]]
        attributions, seconds = run_timed(compute_integrated_gradients, scorer, arguments.steps)
        gradient_timings.append(seconds)
        explanation_timings.append(measure_seconds(run.explain, review.user_id, review.item_id))
        return attributions

    print_removal_ratios(measure_word_removal(run.loaded.get_model("hnner"), review_indices, attribute_and_time))
    print(
        f"median seconds: integrated gradients {np.median(gradient_timings):.2f}, "
        f"a whole explanation {np.median(explanation_timings):.3f}"
    )


if __name__ == "__main__":
    main()
