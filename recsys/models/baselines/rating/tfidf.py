"""Ridge regression on the ids and on the TF-IDF of unigrams and bigrams: of the given review, or of the two sides."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import sparse
from scipy.sparse.linalg import lsqr
from torch import Tensor

from recsys.core import metrics
from recsys.core.config import Config
from recsys.core.modes import HISTORY_ONLY, REVIEW_GIVEN, Mode
from recsys.models.base import Capabilities, ModelOutput, Recommender
from recsys.models.features.biases import L2Penalties, select_l2_penalties
from recsys.models.features.ngram_ridge import build_count_matrix, compute_idf, find_term_indices, select_frequent_terms
from recsys.models.inputs import InputLimits, ModelInputs
from recsys.models.state import ArrayState
from recsys.models.task import Trainer
from recsys.models.task_builders import build_training_inputs, build_validation_inputs


class TfidfConfig(Config):
    l2_penalties: tuple[PositiveFloat, ...] = Field(
        (2, 1, 4),
        min_length=1,
        alias="penalties",
        description="L2 penalties of review-given mode to select from on the validation set, or else the first.",
    )
    history_l2_penalties: tuple[PositiveFloat, ...] = Field(
        (100, 25), min_length=1, alias="history_penalties", description="The same for history-only mode."
    )


@dataclass(frozen=True)
class TfidfState(ArrayState):
    stored_names: ClassVar = {"idf": "rarity", "review_weights": REVIEW_GIVEN, "history_weights": HISTORY_ONLY}

    terms: np.ndarray  # (term_count,), sorted
    idf: np.ndarray  # (term_count,)
    review_weights: np.ndarray  # one for each column of `_build_features`, in review-given mode
    history_weights: np.ndarray  # likewise, in history-only mode


def _count_terms(inputs: ModelInputs, side: int, terms: np.ndarray) -> sparse.csr_array:
    """Return the term counts of one side's documents, shape (B, term_count). Each sentence is counted once."""
    corpus, documents = inputs.corpus, inputs.sentence_indices[:, side]
    sentence_indices, inverse = np.unique(documents[documents >= 0], return_inverse=True)
    word_rows = np.repeat(np.arange(len(sentence_indices)), corpus.word_counts[sentence_indices])
    term_indices = find_term_indices(corpus, sentence_indices, terms)
    shape = len(sentence_indices), len(terms)
    sentence_terms = build_count_matrix(term_indices, word_rows, np.ones(len(word_rows), "f4"), shape)
    coordinates, shape = (np.nonzero(documents >= 0)[0], inverse), (len(inputs), len(sentence_indices))
    return sparse.csr_array((np.ones(len(inverse), "f4"), coordinates), shape) @ sentence_terms


class TfidfRidge(Recommender):
    config_type = TfidfConfig
    config: TfidfConfig
    state_type = TfidfState
    state: TfidfState
    capabilities = Capabilities(modes=(REVIEW_GIVEN, HISTORY_ONLY), input_groups=("ids", "text"))
    input_limits = InputLimits(review_sentence_count=256, side_sentence_count=8, sentences_per_review=2)

    def _build_features(self, inputs: ModelInputs, terms: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
        """Return one row for each pair: each side's TF-IDF, the one-hot user, the one-hot item and a constant."""
        data, pairs, blocks = self.context.data, inputs.pairs, []
        for side in range(inputs.sentence_indices.shape[1]):
            tfidf = _count_terms(inputs, side, terms)
            tfidf.data = (1 + np.log(tfidf.data)) * idf[tfidf.indices]
            blocks.append(tfidf / np.sqrt(tfidf.power(2).sum(1)).clip(min=1e-6)[:, None])
        for indices, ids in ((pairs.user_indices, data.user_ids), (pairs.item_indices, data.item_ids)):
            values, coordinates = inputs.use_ids & (indices >= 0), (np.arange(len(pairs)), indices.clip(min=0))
            blocks.append(sparse.csr_array((values.astype(float), coordinates), (len(pairs), len(ids))))
        return sparse.hstack([*blocks, sparse.csr_array(np.ones((len(pairs), 1)))], format="csr")

    def _fit_weights(self, mode: Mode, terms: np.ndarray, idf: np.ndarray, id_penalties: L2Penalties) -> np.ndarray:
        data = self.context.data
        train_inputs, valid_inputs = build_training_inputs(self, mode), build_validation_inputs(self, mode)
        features = self._build_features(train_inputs, terms, idf)
        targets = data.ratings[train_inputs.pairs.target_indices] - data.mean_rating
        block_widths = train_inputs.sentence_indices.shape[1] * len(terms), len(data.user_ids), len(data.item_ids), 1

        def solve_ridge(text_penalty: float) -> np.ndarray:
            # lsqr has one penalty, so each block's is applied by scaling its columns.
            scales = np.repeat([text_penalty, *id_penalties, 1.0], block_widths) ** -0.5
            return (lsqr((features * scales).tocsr(), targets, damp=1, atol=1e-4, btol=1e-4)[0] * scales).astype("f4")

        penalties = self.config.l2_penalties if mode == REVIEW_GIVEN else self.config.history_l2_penalties
        if valid_inputs is None:
            return solve_ridge(penalties[0])
        valid_features = self._build_features(valid_inputs, terms, idf)
        valid_targets = data.ratings[valid_inputs.pairs.target_indices] - data.mean_rating
        solutions = map(solve_ridge, penalties)
        return min(solutions, key=lambda weights: metrics.compute_rmse(valid_targets, valid_features @ weights))

    def fit(self, trainer: Trainer) -> None:
        terms = select_frequent_terms(self.context)
        counts = _count_terms(build_training_inputs(self, REVIEW_GIVEN), 0, terms)
        idf = compute_idf((counts > 0).sum(0), counts.shape[0]).astype("f4")
        id_penalties = select_l2_penalties(self.context.data)
        self.state = TfidfState(
            terms,
            idf,
            review_weights=self._fit_weights(REVIEW_GIVEN, terms, idf, id_penalties),
            history_weights=self._fit_weights(HISTORY_ONLY, terms, idf, id_penalties),
        )

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        state = self.state
        weights = state.review_weights if inputs.mode == REVIEW_GIVEN else state.history_weights
        offsets = self._build_features(inputs, state.terms, state.idf) @ weights
        return ModelOutput(self.to_device(self.context.data.mean_rating + offsets))
