"""Masks over model inputs. Every explanation is built on them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import prod
from typing import Any, Self

import numpy as np

from recsys.core import ragged
from recsys.core.ragged import PADDING_INDEX
from recsys.models.inputs import USER_SIDE, ModelInputs, RunContext

_NO_REVIEW = -2  # matches neither a review index nor the padding of a history


@dataclass(frozen=True)
class InputMask:
    """M masks of one pair's inputs, or one mask for each of M pairs. True keeps a unit, or a whole input group."""

    sentences: np.ndarray  # (M, D, S)
    topics: np.ndarray  # (M, K)
    history: np.ndarray  # (M, H)
    ids: np.ndarray  # (M,)
    sequence: np.ndarray  # (M,)
    text: np.ndarray  # (M,); False masks the sentences, but not the topics inferred from them

    @classmethod
    def build_unmasked(cls, inputs: ModelInputs, mask_count: int) -> Self:
        """Return `mask_count` masks that keep everything in `inputs`."""
        return cls(
            sentences=np.ones((mask_count, *inputs.sentence_indices.shape[1:]), bool),
            topics=np.ones((mask_count, inputs.topic_distributions.shape[1]), bool),
            history=np.ones((mask_count, inputs.history_indices.shape[1]), bool),
            ids=np.ones(mask_count, bool),
            sequence=np.ones(mask_count, bool),
            text=np.ones(mask_count, bool),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(array[index] for array in self._arrays))

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    @classmethod
    def concatenate(cls, masks: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(mask._arrays for mask in masks), strict=True)))

    def compute_fingerprints(self) -> list[bytes]:
        """Return one key for each of the M masks. Equal masks have equal keys."""
        columns = [array.reshape(len(self), prod(array.shape[1:])) for array in self._arrays]
        return [row.tobytes() for row in np.hstack(columns)]


def apply_mask(context: RunContext, inputs: ModelInputs, mask: InputMask) -> ModelInputs:
    """Return one masked copy of the inputs for each of the M masks.

    Nothing replaces a masked unit, and the topics are inferred again from the remaining sentences.

    Args:
        inputs: One pair, or M pairs.
    """
    copies = inputs[np.arange(len(mask)) % len(inputs)]
    sentence_indices = np.where(mask.sentences, copies.sentence_indices, PADDING_INDEX)
    if not mask.history.all():
        # Masking a history item also masks the user's review of it.
        user_sentences = sentence_indices[:, USER_SIDE]
        sentence_reviews = ragged.take_padded(inputs.corpus.sentence_review_indices, user_sentences, _NO_REVIEW)
        masked_reviews = np.where(mask.history, PADDING_INDEX, copies.history_indices)
        user_sentences[(sentence_reviews[..., None] == masked_reviews[:, None]).any(-1)] = PADDING_INDEX

    distributions = copies.topic_distributions
    is_changed = (sentence_indices != copies.sentence_indices).any(axis=(1, 2))
    if distributions.size and is_changed.any():
        distributions[is_changed] = context.topics.infer_distributions(inputs.corpus, sentence_indices[is_changed])
    distributions = distributions * mask.topics
    has_masked_topic = ~mask.topics.all(axis=1)
    distributions[has_masked_topic] /= distributions[has_masked_topic].sum(1, keepdims=True).clip(min=1e-9)
    return replace(
        copies,
        sentence_indices=np.where(mask.text[:, None, None], sentence_indices, PADDING_INDEX),
        topic_distributions=distributions,
        history_indices=np.where(mask.history, copies.history_indices, PADDING_INDEX),
        use_ids=copies.use_ids & mask.ids,
        use_sequence=copies.use_sequence & mask.sequence,
    )
