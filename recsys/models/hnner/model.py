"""HNNER, a rating model that fuses LDA topics with a pretrained transformer's encoding of the text.

This module fits the model and converts its inputs to tensors. The equations are in network.py.
docs/concepts/hnner.md lists the departures from the paper.
"""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from recsys.core import ragged
from recsys.core.modes import HISTORY_ONLY, REVIEW_GIVEN, Mode
from recsys.data.indices import TRAIN
from recsys.models.base import Capabilities, InputGroup, ModelOutput, Recommender
from recsys.models.features.biases import RidgeBiasModel
from recsys.models.hnner.config import HnnerConfig
from recsys.models.hnner.finetuning import TunedEncoder, finetune_encoder
from recsys.models.hnner.network import HnnerBatch, HnnerNetwork, build_text_encoder
from recsys.models.hnner.state_store import ReviewVectorStore, TextStore, WordStateStore
from recsys.models.inputs import (
    ITEM_SIDE,
    USER_SIDE,
    InputLimits,
    ModelInputs,
    RunContext,
    collate_ids,
    normalize_ratings,
)
from recsys.models.scoring import get_scorable_indices
from recsys.models.state import ModelArrays
from recsys.models.task import Trainer
from recsys.models.task_builders import build_rating_task
from recsys.nn.masking import get_compaction_indices
from recsys.text.encoder.transformer import WORD_VECTOR_SIZE, Encoder, get_shared_encoder

INPUT_GROUPS_BY_BRANCHES: dict[str, tuple[InputGroup, ...]] = {
    "both": ("ids", "topics", "text"),
    "explicit": ("ids", "topics"),
    "implicit": ("ids", "text"),
}


class HNNER(Recommender):
    """Has one HnnerNetwork for each rating mode.

    Attributes:
        encoder: The pretrained encoder. None if the run has no text, or the model no implicit branch.
    """

    config_type = HnnerConfig
    config: HnnerConfig
    network: nn.ModuleDict

    def __init__(self, config: HnnerConfig, context: RunContext) -> None:
        super().__init__(config, context)
        has_text = len(get_scorable_indices(context, TRAIN, REVIEW_GIVEN)) > 0
        modes: tuple[Mode, ...] = (REVIEW_GIVEN, HISTORY_ONLY) if has_text else (HISTORY_ONLY,)
        self.encoder = self._create_encoder() if has_text and config.branches != "explicit" else None
        self.network = nn.ModuleDict({mode: self._build_network(mode) for mode in modes})
        self.bias_model = RidgeBiasModel(context.data, context.seed, extended=config.extended_biases)
        self._text_store = self._create_text_store(modes)

        encoding_unit = config.encoding_unit if self.encoder else None
        has_sentence_attention = self.get_network(HISTORY_ONLY).feature_extraction.has_sentence_attention
        self.capabilities = Capabilities(
            modes=modes,
            input_groups=INPUT_GROUPS_BY_BRANCHES[config.branches] if has_text else ("ids",),
            has_attention=encoding_unit == "word" and has_sentence_attention,
            encodes_each_mask=encoding_unit == "review",
        )
        if self.capabilities.encodes_each_mask:
            self.counterfactual_budget = 0
        self.input_limits = InputLimits(
            review_sentence_count=config.max_review_sentences,
            side_sentence_count=config.max_sentences_per_side,
            sentences_per_review=config.sentences_per_review,
        )

    def _create_encoder(self) -> Encoder:
        name, unit, device = self.config.encoder, self.config.encoding_unit, self.context.device
        revision = self.context.encoder_revisions[name]
        if self.config.tuned_layers:
            return TunedEncoder(name, revision, unit, device, {})
        return get_shared_encoder(name, revision, unit, device)

    def _build_network(self, mode: Mode) -> HnnerNetwork:
        data = self.context.data
        return HnnerNetwork(
            self.config,
            build_text_encoder(self.config, WORD_VECTOR_SIZE, is_history=mode == HISTORY_ONLY)
            if self.encoder
            else None,
            user_count=len(data.user_ids),
            item_count=len(data.item_ids),
            topic_count=self.context.topics.topic_count,
        )

    def _create_text_store(self, modes: tuple[Mode, ...]) -> TextStore | None:
        if self.encoder is None:
            return None
        text_encoders: dict[Mode, Any] = {mode: self.get_network(mode).text_encoder for mode in modes}
        if self.config.encoding_unit == "review":
            return ReviewVectorStore(self.context, self.encoder, text_encoders)
        return WordStateStore(self.config, self.context, self.encoder, text_encoders, self.feature_cache)

    def get_network(self, mode: Mode) -> HnnerNetwork:
        return cast(HnnerNetwork, self.network[mode])

    def fit(self, trainer: Trainer) -> None:
        self.bias_model.fit()
        if self._text_store is None:
            for mode in self.capabilities.modes:
                self._fit_network(trainer, mode)
            return

        residuals = normalize_ratings(self.context.data) - self.bias_model.out_of_fold_biases.sum(1)
        if isinstance(self.encoder, TunedEncoder):
            self.encoder.set_tuned_arrays(finetune_encoder(trainer, self.config, self.context, self.encoder, residuals))
        vectors = self._text_store.encode_corpus()
        for mode in self.capabilities.modes:
            with self._text_store.prepare_training(mode, vectors, residuals):
                self._fit_network(trainer, mode)

    def _fit_network(self, trainer: Trainer, mode: Mode) -> None:
        trainer.run_task(build_rating_task(self, mode, self.get_network(mode), self.config))  # Eq. 20

    def _collate_source_features(self, inputs: ModelInputs) -> Tensor:
        """Return, shape (B, T, 3): -1 for the user's side or 1 for the item's, and the review's rating by side."""
        review_indices = ragged.take_padded(inputs.corpus.sentence_review_indices, inputs.sentence_indices, 0)
        ratings = normalize_ratings(self.context.data, review_indices)
        is_item_side = np.broadcast_to(np.array([0.0, 1.0])[:, None], ratings.shape)
        features = np.stack([2 * is_item_side - 1, ratings * (1 - is_item_side), ratings * is_item_side], axis=-1)
        return self.to_device(features).flatten(1, 2)

    def collate(self, inputs: ModelInputs, *, out_of_fold: bool = False) -> HnnerBatch:
        """Convert `inputs` to the network's tensors. `out_of_fold` is as in `score_batch`."""
        text, slot_mask, source_features = None, np.zeros((len(inputs), 1), bool), None
        if self._text_store is not None:
            text, slot_mask = self._text_store.collate(inputs)
            if inputs.mode == HISTORY_ONLY:
                source_features = self._collate_source_features(inputs)
        biases = np.zeros((len(inputs), 2))
        if self.config.biases:
            biases = self.bias_model.compute_pair_biases(inputs, out_of_fold=out_of_fold)
        return HnnerBatch(
            user_indices=collate_ids(self.context, inputs, USER_SIDE),
            item_indices=collate_ids(self.context, inputs, ITEM_SIDE),
            biases=self.to_device(biases),
            topic_distributions=self.to_device(inputs.topic_distributions),
            text=text,
            compaction_indices=self.to_device(get_compaction_indices(torch.from_numpy(slot_mask))),
            text_lengths=torch.from_numpy(slot_mask.sum(1)),
            source_features=source_features,
        )

    def _denormalize_rating(self, normalized_rating: Tensor, mode: Mode) -> Tensor:
        data = self.context.data
        if not (self.config.biases and mode == REVIEW_GIVEN):
            return data.mean_rating + data.rating_unit * normalized_rating
        # A sigmoid through the mean rating, with slope 1 there, so that no prediction needs clipping.
        low, high = data.scale
        mean = float(np.clip((data.mean_rating - low) / (high - low or 1), 0.02, 0.98))
        logits = np.log(mean / (1 - mean)) + normalized_rating / (4 * mean * (1 - mean))
        return low + (high - low) * torch.sigmoid(logits)

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        output = self.get_network(inputs.mode)(self.collate(inputs, out_of_fold=out_of_fold), word_gate)
        shape, has_attention = inputs.sentence_indices.shape, self.capabilities.has_attention
        return ModelOutput(
            self._denormalize_rating(output.normalized_rating, inputs.mode),
            sentence_attention=output.sentence_attention.view(shape) if has_attention else None,
            word_attention=None if output.word_attention is None else output.word_attention.view(*shape, -1),
            co_attention=output.co_attention if has_attention else None,
        )

    def preload_encoder(self) -> None:
        if self.encoder and self.encoder.is_available:
            self.encoder.encode(["Ready."])

    def export_arrays(self) -> ModelArrays:
        text_arrays = self._text_store.export_arrays() if self._text_store else ModelArrays()
        fitted_arrays = self.bias_model.state.to_arrays() | text_arrays.fitted_arrays
        if isinstance(self.encoder, TunedEncoder):
            fitted_arrays |= self.encoder.tuned_arrays
        return ModelArrays(fitted_arrays, text_arrays.text_states)

    def import_arrays(self, arrays: ModelArrays) -> None:
        self.bias_model.import_arrays(arrays)
        if self._text_store:
            self._text_store.import_arrays(arrays)
        if isinstance(self.encoder, TunedEncoder):
            self.encoder.set_tuned_arrays(arrays.fitted_arrays)
