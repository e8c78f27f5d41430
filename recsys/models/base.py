"""What every model declares and implements. Pages and commands test a model's capabilities, never its name.

Shapes: B pairs, D sides, S sentences a side, W words a sentence, H history items, K topics.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from recsys.core import ragged
from recsys.core.config import Config
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, Mode
from recsys.data.indices import Pairs
from recsys.models import checkpoint
from recsys.models.features.cache import FeatureCache
from recsys.models.inputs import InputLimits, ModelInputs, RunContext, build_model_inputs
from recsys.models.masks import InputMask, apply_mask
from recsys.models.state import ArrayState, ModelArrays
from recsys.models.task import Trainer
from recsys.text.corpus import Corpus

InputGroup = Literal["ids", "sequence", "topics", "text"]

MAX_BATCH_PAIRS = 256
MAX_BATCH_REVIEWS = 2048  # in review-given mode, which has no history and no catalogue to score
MAX_BATCH_SENTENCES = 8192


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What a model can do.

    Attributes:
        modes: The modes that it predicts in.
        input_groups: The inputs that its score is attributed to.
        has_attention: Its output has attention weights for the sentences.
        encodes_each_mask: Scoring a mask runs the pretrained encoder, so masks are expensive.
        learns_from_text: It uses text in training, though none is an input of its score.
    """

    modes: tuple[Mode, ...]
    input_groups: tuple[InputGroup, ...]
    has_attention: bool = False
    encodes_each_mask: bool = False
    learns_from_text: bool = False

    @property
    def can_rate(self) -> bool:
        return HISTORY_ONLY in self.modes

    @property
    def can_rank(self) -> bool:
        return RANKING in self.modes

    @property
    def reads_text(self) -> bool:
        return "text" in self.input_groups or "topics" in self.input_groups

    @property
    def uses_text(self) -> bool:
        return self.reads_text or self.learns_from_text


def select_input_groups(*, ids: bool, sequence: bool, text: bool) -> tuple[InputGroup, ...]:
    is_input: dict[InputGroup, bool] = {"ids": ids, "sequence": sequence, "text": text}
    return tuple(group for group in is_input if is_input[group])


@dataclass(frozen=True)
class ModelOutput:
    """The scores of a batch, and the attention weights that the model has."""

    score: Tensor  # (B,), not clipped
    sentence_attention: Tensor | None = None  # (B, D, S)
    word_attention: Tensor | None = None  # (B, D, S, W), only with a word gate
    history_attention: Tensor | None = None  # (B, H)
    co_attention: Tensor | None = None  # (B, K, D * S)
    interaction: Tensor | None = None  # (B, S, S), the user's sentences by the item's


class Recommender(ABC):
    """A rating or ranking model. Once fitted or loaded, it holds no state of any request, and threads may share it.

    Attributes:
        config_type: The class of `config`.
        state_type: The class of `state`, for a model that has one.
        state: The arrays that `fit` solves in closed form. They are saved with the model.
        network: The module with all of the model's tensors, which are saved too. None for a closed-form model.
        counterfactual_budget: The number of masks that a search for a counterfactual may score.
        candidate_count: For a two-stage ranker, the number of retrieved items that it re-ranks.
    """

    config_type: ClassVar[type[Config]] = Config
    state_type: ClassVar[type[ArrayState] | None] = None
    state: Any
    network: nn.Module | None = None
    capabilities: Capabilities
    input_limits = InputLimits()
    counterfactual_budget = 300
    candidate_count: int | None = None

    def __init__(self, config: Any, context: RunContext) -> None:
        self.config = config
        self.context = context
        self.feature_cache = FeatureCache.for_corpus(context.corpus)

    @abstractmethod
    def fit(self, trainer: Trainer) -> None:
        """Solve what has a closed form, and pass each set of trainable parameters to `trainer.run_task`."""

    @abstractmethod
    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        """Score each pair of `inputs`.

        Args:
            inputs: A batch of B pairs.
            word_gate: Ones that multiply each word's weight, shape (1, D, S, W). The score's gradient with respect
                to them estimates the word effects.
            out_of_fold: Use closed-form features that were fitted without each pair's target. Valid only for
                training pairs, during `fit`.
        """

    def score_catalogue(self, inputs: ModelInputs) -> Tensor:
        """Return every item's score for each pair's user, shape (B, item_count). Only rankers implement it."""
        raise NotImplementedError

    def score_for_target_rank(self, inputs: ModelInputs) -> Tensor:
        """Return `score_catalogue` of one pair, or cheaper scores that give the pair's item the same rank."""
        return self.score_catalogue(inputs)

    def clear_caches(self) -> None:  # noqa: B027
        """Discard what was computed from the network's tensors. The trainer calls it after they change."""

    def preload_encoder(self) -> None:  # noqa: B027
        """Load what custom text will need, if that requires no download."""

    def export_arrays(self) -> ModelArrays:
        """Return the arrays to save. A model with more than `state` overrides this and `import_arrays`."""
        return ModelArrays(self.state.to_arrays()) if self.state_type else ModelArrays()

    def import_arrays(self, arrays: ModelArrays) -> None:
        if self.state_type:
            self.state = self.state_type.from_arrays(arrays.fitted_arrays)

    @property
    def parameter_count(self) -> int:
        """The number of trained or solved values, without frozen encoders and word vectors."""
        parameters = [] if self.network is None else self.network.parameters()
        arrays = self.export_arrays().fitted_arrays.values()
        solved_count = sum(array.size for array in arrays if array.dtype.kind == "f")
        return sum(parameter.numel() for parameter in parameters) + solved_count

    def build_inputs(self, pairs: Pairs, mode: Mode, custom_corpus: Corpus | None = None) -> ModelInputs:
        """Select the inputs of `pairs`. `custom_corpus` has one text for each pair, which replaces its review."""
        infer_topics = "topics" in self.capabilities.input_groups
        return build_model_inputs(
            self.context, pairs, mode, self.input_limits, infer_topics=infer_topics, custom_corpus=custom_corpus
        )

    def to_device(self, array: np.ndarray | Tensor) -> Tensor:
        return self.context.to_device(array)

    @torch.no_grad()
    def compute_scores(self, inputs: ModelInputs) -> np.ndarray:
        """Return the unclipped scores of any number of pairs, shape (B,)."""
        max_pairs = MAX_BATCH_REVIEWS if inputs.mode == REVIEW_GIVEN else MAX_BATCH_PAIRS
        batch_size = min(max_pairs, max(1, MAX_BATCH_SENTENCES // inputs.sentence_indices[0].size))
        batches = ragged.iterate_chunks(np.arange(len(inputs)), batch_size)
        return torch.cat([self.score_batch(inputs[batch]).score for batch in batches]).cpu().numpy().astype(float)

    def score_masked(self, inputs: ModelInputs, mask: InputMask) -> np.ndarray:
        """Return the scores under M masks, shape (M,). Effects, faithfulness and what-ifs all use this call.

        Args:
            inputs: One pair, or M pairs with one mask each.
            mask: M masks.
        """
        masked_inputs = apply_mask(self.context, inputs, mask)
        scores = self.compute_scores(masked_inputs)
        is_emptied = (masked_inputs.sentence_indices < 0).all(axis=(1, 2)) & mask.text
        if inputs.mode == REVIEW_GIVEN and is_emptied.any():
            # Without its last sentence there is no review, and `predict_ratings` would use history-only mode.
            history_inputs = self.build_inputs(masked_inputs.pairs[is_emptied], HISTORY_ONLY)
            history_mask = InputMask.build_unmasked(history_inputs, is_emptied.sum())
            history_mask.ids[:] = mask.ids[is_emptied]
            history_mask.topics[:] = mask.topics[is_emptied]
            scores[is_emptied] = self.score_masked(history_inputs, history_mask)
        return scores

    def save_checkpoint(self, directory: Path) -> None:
        checkpoint.write_checkpoint(directory, self.network, self.export_arrays())

    def load_checkpoint(self, directory: Path) -> None:
        if self.network is not None:
            checkpoint.load_weights(directory, self.network)
            self.network.to(self.context.device).eval()
        self.import_arrays(checkpoint.read_model_arrays(directory))
        self.feature_cache.directory = directory
        self.clear_caches()


class Ranker(Recommender):
    """A model whose score for a pair is the item's entry in the user's scores for the catalogue."""

    @abstractmethod
    def score_catalogue(self, inputs: ModelInputs) -> Tensor:
        """Return every item's score for each pair's user, shape (B, item_count)."""

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        return ModelOutput(self.select_target_scores(self.score_catalogue(inputs), inputs.pairs.item_indices))

    def select_target_scores(self, scores: Tensor, column_indices: np.ndarray) -> Tensor:
        """Return one of each row's `scores` (B, N), shape (B,). Index -1, an unknown item, gets the row's minimum."""
        columns = self.to_device(column_indices)
        return torch.where(columns >= 0, scores.gather(1, columns.clamp(min=0)[:, None])[:, 0], scores.amin(1))
