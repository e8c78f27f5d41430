"""What the review-based baselines share: a vector for the user, one for the item, and a score from the two.

Each mode has its own network: the rating network is fitted to the squared error, and the ranking network to BPR.
Shapes: B pairs, A users, N items, S sentences a side, d the width of a tower's output.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from recsys.core import ragged
from recsys.core.modes import HISTORY_ONLY, RANKING, Mode
from recsys.models.base import Capabilities, InputGroup, ModelOutput
from recsys.models.features.biases import RidgeBiasModel
from recsys.models.inputs import ITEM_SIDE, USER_SIDE, InputLimits, ModelInputs, RunContext, build_catalogue_pairs
from recsys.models.losses import compute_bpr_loss, compute_in_chunks
from recsys.models.state import ModelArrays
from recsys.models.task import Trainer, TrainingConfig, TrainingTask
from recsys.models.task_builders import (
    build_ranking_validator,
    build_training_inputs,
    build_validation_inputs,
    build_validator,
)
from recsys.models.two_stage import TwoStageRanker
from recsys.nn.masking import normalize_l1
from recsys.text.embeddings.word_vectors import fit_word_vectors

SIDES = (USER_SIDE, ITEM_SIDE)
CATALOGUE_BATCH_SIZE = 512


class TwoTowerConfig(TrainingConfig):
    predicts_ratings: bool = Field(
        True, alias="rates", description='Fit a rating network. It is always fitted unless `ranks` is "bpr".'
    )
    ranking_method: Literal["no", "by-rating", "bpr"] = Field(
        "no", alias="ranks", description="Do not rank, rank by predicted rating, or fit a ranking network with BPR."
    )
    word_size: int = Field(64, ge=1, description="Width of the word vectors.")
    embedding_size: int = Field(32, ge=1, description="Width of the id embeddings and of the text factors.")
    max_sentences_per_side: int = Field(
        12, ge=1, alias="side_sentences", description="Maximum number of the user's sentences, and of the item's."
    )
    sentences_per_review: int = Field(3, ge=1, description="Maximum number of those sentences from one review.")
    dropout: float = Field(0.3, ge=0, lt=1, description="Dropout rate of the towers' text features.")
    ranking_learning_rate: float = Field(1e-2, gt=0, description="`learning_rate` for the ranking network.")
    ranking_patience: int = Field(3, ge=1, description="`patience` for the ranking network.")
    batch_size: int = TrainingConfig.override_default("batch_size", 256)
    epochs: int = TrainingConfig.override_default("epochs", 15)
    learning_rate: float = TrainingConfig.override_default("learning_rate", 3e-3)
    weight_decay: float = TrainingConfig.override_default("weight_decay", 0.05)
    ema_epochs: float = TrainingConfig.override_default("ema_epochs", 0.5)
    patience: int = TrainingConfig.override_default("patience", 2)
    min_relative_improvement: float = TrainingConfig.override_default("min_relative_improvement", 1e-3)


class CnnConfig(TwoTowerConfig):
    filters: int = Field(64, ge=1, description="Number of filters in each text CNN.")


@dataclass(frozen=True)
class TowerOutput:
    vectors: Tensor  # (B, d)
    sentence_attention: Tensor | None = None  # (B, S)


class TwoTowerNetwork(nn.Module):
    """The weights of one mode."""

    def encode_tower(self, inputs: ModelInputs, side: int, word_vectors: Tensor) -> TowerOutput:
        """Encode the users (USER_SIDE) or the items (ITEM_SIDE). `word_vectors` is (vocabulary size, word_size)."""
        raise NotImplementedError

    def score_vectors(self, user_vectors: Tensor, item_vectors: Tensor) -> Tensor:
        """Return scores (..., A, N), as normalized ratings or log-odds, for vectors (..., A, d) and (..., N, d)."""
        return user_vectors @ item_vectors.mT

    def compute_penalty(self, user_vectors: Tensor, item_vectors: Tensor) -> Tensor | float:
        """Return the regularization term of a batch's tower outputs, each (B, d)."""
        return 0.0

    def clear_caches(self) -> None:
        """See `Recommender.clear_caches`."""


class ModeNetworks(nn.ModuleDict):
    """A TwoTowerNetwork by mode, and the frozen word vectors that they share."""

    def __init__(self, networks: dict[str, TwoTowerNetwork], vocabulary_size: int, word_size: int) -> None:
        super().__init__(networks)
        self.word_vectors = nn.Buffer(torch.zeros(vocabulary_size, word_size))


def add_sentence_attention(output: ModelOutput, attention: Tensor, mode: Mode) -> ModelOutput:
    """Set `attention` (B, 2, S), which sums to 1 on each side. For a rating, it is normalized over both sides."""
    if mode != RANKING:
        attention = normalize_l1(attention.flatten(1)).view_as(attention)
    return replace(output, sentence_attention=attention)


class TwoTowerModel(TwoStageRanker):
    config: TwoTowerConfig
    network: ModeNetworks

    def __init__(
        self,
        config: TwoTowerConfig,
        context: RunContext,
        *,
        input_groups: tuple[InputGroup, ...],
        has_attention: bool,
        history_length: int = 0,
    ) -> None:
        super().__init__(config, context)
        is_bpr = config.ranking_method == "bpr"
        rating_modes: tuple[Mode, ...] = (HISTORY_ONLY,) if config.predicts_ratings or not is_bpr else ()
        modes: tuple[Mode, ...] = rating_modes if config.ranking_method == "no" else (*rating_modes, RANKING)
        self.capabilities = Capabilities(modes=modes, input_groups=input_groups, has_attention=has_attention)
        self.input_limits = InputLimits(
            side_sentence_count=config.max_sentences_per_side,
            sentences_per_review=config.sentences_per_review,
            history_length=history_length,
        )
        trained_modes = modes if is_bpr else rating_modes
        self.network = ModeNetworks(
            {mode: self.build_network() for mode in trained_modes}, len(context.corpus.vocabulary), config.word_size
        )
        self.bias_model = RidgeBiasModel(context.data, context.seed)
        self._catalogue_vectors: Tensor | None = None

    @abstractmethod
    def build_network(self) -> TwoTowerNetwork: ...

    def get_network(self, mode: Mode) -> TwoTowerNetwork:
        """A model that ranks by predicted rating has only the rating network."""
        return cast(TwoTowerNetwork, self.network[mode if mode in self.network else HISTORY_ONLY])

    def clear_caches(self) -> None:
        self._catalogue_vectors = None
        for mode in self.capabilities.modes:
            self.get_network(mode).clear_caches()

    def export_arrays(self) -> ModelArrays:
        return self.bias_model.export_arrays() if self.capabilities.can_rate else ModelArrays()

    def import_arrays(self, arrays: ModelArrays) -> None:
        if self.capabilities.can_rate:
            self.bias_model.import_arrays(arrays)

    def encode_tower(self, inputs: ModelInputs, side: int) -> TowerOutput:
        return self.get_network(inputs.mode).encode_tower(inputs, side, self.network.word_vectors)

    def add_bias_terms(
        self, scores: Tensor, inputs: ModelInputs, item_indices: np.ndarray, *, out_of_fold: bool = False
    ) -> Tensor:
        """Return the final scores (B, N) from the network's `scores` (B, N) for `item_indices` (B, N).

        If the model uses ids, a BPR score gains the item's log popularity, and a rating the closed-form biases.
        """
        data, uses_ids = self.context.data, "ids" in self.capabilities.input_groups
        if inputs.mode == RANKING and self.config.ranking_method == "bpr":
            if not uses_ids:
                return scores
            counts = np.where(item_indices >= 0, data.item_train_counts[item_indices], 0)
            return scores + self.to_device(np.log1p(counts) * inputs.use_ids[:, None])
        if uses_ids:
            biases = self.bias_model.compute_bias_scores(inputs, item_indices, out_of_fold=out_of_fold)
            scores = scores + self.to_device(biases)
        return data.mean_rating + data.rating_unit * scores

    def add_pair_bias_terms(self, scores: Tensor, inputs: ModelInputs, *, out_of_fold: bool) -> Tensor:
        """Return `add_bias_terms` for each pair's item, shape (B,), from `scores` (B, 1, 1)."""
        item_indices = inputs.pairs.item_indices[:, None]
        return self.add_bias_terms(scores[:, 0], inputs, item_indices, out_of_fold=out_of_fold)[:, 0]

    def _score_towers(self, inputs: ModelInputs, user: TowerOutput, item: TowerOutput, *, out_of_fold: bool) -> Tensor:
        scores = self.get_network(inputs.mode).score_vectors(user.vectors[:, None], item.vectors[:, None])
        return self.add_pair_bias_terms(scores, inputs, out_of_fold=out_of_fold)

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        user, item = (self.encode_tower(inputs, side) for side in SIDES)
        output = ModelOutput(self._score_towers(inputs, user, item, out_of_fold=out_of_fold))
        if user.sentence_attention is None or item.sentence_attention is None:
            return output
        attention = torch.stack([user.sentence_attention, item.sentence_attention], dim=1)
        return add_sentence_attention(output, attention, inputs.mode)

    def _get_catalogue_vectors(self) -> Tensor:
        if self._catalogue_vectors is None:
            chunks = ragged.iterate_chunks(np.arange(len(self.context.data.item_ids)), CATALOGUE_BATCH_SIZE)
            batches = (self.build_inputs(build_catalogue_pairs(item_indices), RANKING) for item_indices in chunks)
            with torch.no_grad():
                self._catalogue_vectors = torch.cat([self.encode_tower(batch, ITEM_SIDE).vectors for batch in batches])
        return self._catalogue_vectors

    def get_item_vectors(self, inputs: ModelInputs, candidates: np.ndarray) -> Tensor:
        """Return the vectors (B, N, d) of `candidates` (B, N).

        A pair's item is encoded again if a mask or a leak rule makes its inputs differ from the catalogue's.
        """
        vectors, target_items = self._get_catalogue_vectors()[self.to_device(candidates)], inputs.pairs.item_indices
        documents = ragged.pad_to_width(inputs.sentence_indices[:, ITEM_SIDE], self.input_limits.side_sentence_count)
        is_changed = (documents != self.item_documents.catalogue[target_items]).any(1) | ~inputs.use_ids
        batch_indices, columns = np.nonzero((candidates == target_items[:, None]) & is_changed[:, None])
        if len(batch_indices):
            vectors[batch_indices, columns] = self.encode_tower(inputs[batch_indices], ITEM_SIDE).vectors
        return vectors

    def compute_retrieval_scores(self, inputs: ModelInputs) -> Tensor:
        network, target_items = self.get_network(RANKING), inputs.pairs.item_indices[:, None].clip(min=0)
        user_vectors = self.encode_tower(inputs, USER_SIDE).vectors
        target_scores = network.score_vectors(user_vectors[:, None], self.get_item_vectors(inputs, target_items))[:, 0]
        scores = network.score_vectors(user_vectors, self._get_catalogue_vectors())
        scores = scores.scatter(1, self.to_device(target_items), target_scores)
        return self.add_bias_terms(scores, inputs, np.arange(scores.shape[1])[None])

    def compute_negative_weights(self, user_indices: np.ndarray, item_indices: np.ndarray) -> Tensor:
        """Return weights (B, N) that make in-batch negatives, which favor popular items, act as uniform ones.

        Args:
            user_indices: Shape (B, 1).
            item_indices: Shape (B, N). An item that the user reviewed gets weight 0.
        """
        data = self.context.data
        is_positive = data.is_training_pair(user_indices, item_indices)
        return self.to_device(np.where(is_positive, 0, 1 / data.item_train_counts[item_indices]))

    def compute_ranking_loss(self, inputs: ModelInputs, micro_batch_size: int) -> Tensor:
        """Return the BPR loss of each pair's item against the items of all other pairs."""
        network, item_indices, pair_count = self.get_network(RANKING), inputs.pairs.item_indices, len(inputs)

        def encode_rows(side: int, rows: slice) -> Tensor:
            return self.encode_tower(inputs[rows], side).vectors

        user_vectors, item_vectors = (
            compute_in_chunks(partial(encode_rows, side), pair_count, micro_batch_size, self.context.device)
            for side in SIDES
        )
        scores = self.add_bias_terms(network.score_vectors(user_vectors, item_vectors), inputs, item_indices[None])
        scores = torch.cat([scores.diagonal()[:, None], scores], dim=1)
        candidates = np.column_stack([item_indices, np.tile(item_indices, (pair_count, 1))])
        weights = self.compute_negative_weights(inputs.pairs.user_indices[:, None], candidates)
        return compute_bpr_loss(scores, weights) + network.compute_penalty(user_vectors, item_vectors)

    def compute_squared_error(self, predictions: Tensor, inputs: ModelInputs) -> Tensor:
        """Return the mean squared error of `predictions` (B,), in rating units."""
        data = self.context.data
        errors = predictions - self.to_device(data.ratings[inputs.pairs.target_indices])
        return (errors / data.rating_unit).square().mean()

    def compute_rating_loss(self, inputs: ModelInputs) -> Tensor:
        user, item = (self.encode_tower(inputs, side) for side in SIDES)
        error = self.compute_squared_error(self._score_towers(inputs, user, item, out_of_fold=True), inputs)
        return error + self.get_network(HISTORY_ONLY).compute_penalty(user.vectors, item.vectors)

    def _build_rating_task(self) -> TrainingTask:
        inputs, network = build_training_inputs(self, HISTORY_ONLY), self.get_network(HISTORY_ONLY)
        return TrainingTask(
            # A task named after a mode can be skipped, but ranking by rating needs this one too.
            name="rating" if self.config.ranking_method == "by-rating" else HISTORY_ONLY,
            network=network,
            parameters=list(network.parameters()),
            example_count=len(inputs),
            compute_loss=lambda batch_indices: self.compute_rating_loss(inputs[batch_indices]),
            validate=build_validator(self, HISTORY_ONLY),
            metric="rmse",
            config=self.config,
        )

    def _build_ranking_task(self) -> TrainingTask:
        inputs, network = build_training_inputs(self, RANKING), self.get_network(RANKING)
        overrides = {"learning_rate": self.config.ranking_learning_rate, "patience": self.config.ranking_patience}
        return TrainingTask(
            name=RANKING,
            network=network,
            parameters=list(network.parameters()),
            example_count=len(inputs),
            compute_loss=lambda batch_indices, size: self.compute_ranking_loss(inputs[batch_indices], size),
            validate=build_ranking_validator(build_validation_inputs(self, RANKING), self.compute_retrieval_ranks),
            metric="ndcg@10",
            config=self.config.model_copy(update=overrides),
            has_batch_negatives=True,
        )

    def fit(self, trainer: Trainer) -> None:
        context = self.context
        self.network.word_vectors.copy_(
            fit_word_vectors(context.corpus, context.data.train_indices, self.config.word_size, context.cache_context)
        )
        if HISTORY_ONLY in self.network:
            self.bias_model.fit()
            trainer.run_task(self._build_rating_task())
        if RANKING in self.network:
            trainer.run_task(self._build_ranking_task())
