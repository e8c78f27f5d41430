"""EASE (Steck 2019): a closed-form linear map from a user's items to their other items."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from scipy import sparse
from torch import Tensor

from recsys.core.config import Config
from recsys.core.modes import RANKING
from recsys.models.base import Capabilities, Ranker
from recsys.models.features.sparse import build_interaction_matrix
from recsys.models.inputs import InputLimits, ModelInputs
from recsys.models.state import ArrayState
from recsys.models.task import Trainer
from recsys.models.task_builders import assign_best_state

POPULARITY_WEIGHT = 1e-6  # breaks the ties among items that have no weight for the history


class EaseConfig(Config):
    l2_penalties: tuple[PositiveFloat, ...] = Field(
        (250, 10, 50, 100, 500, 1000),
        min_length=1,
        alias="penalties",
        description="L2 penalties to select from on the validation set. Without one, the first is used.",
    )
    max_items: int = Field(
        4000, ge=1, description="Only this many of the most reviewed items get weights, since memory is quadratic."
    )


@dataclass(frozen=True)
class EaseState(ArrayState):
    stored_names: ClassVar = {"item_indices": "items"}

    item_indices: np.ndarray  # (N,)
    weights: np.ndarray  # (N, N), with a zero diagonal


class EASE(Ranker):
    config_type = EaseConfig
    config: EaseConfig
    state_type = EaseState
    state: EaseState
    capabilities = Capabilities(modes=(RANKING,), input_groups=("ids", "sequence"))
    input_limits = InputLimits(history_length=1000)

    def fit(self, trainer: Trainer) -> None:
        data = self.context.data
        item_indices = np.argsort(-data.item_train_counts, kind="stable")[: self.config.max_items]
        interactions = build_interaction_matrix(data, float)[:, item_indices]
        gram = torch.from_numpy((interactions.T @ interactions).toarray())

        def solve_weights(l2_penalty: float) -> EaseState:
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + l2_penalty * torch.eye(len(gram))))
            return EaseState(item_indices, (-inverse / inverse.diag()).fill_diagonal_(0).float().contiguous().numpy())

        assign_best_state(self, RANKING, map(solve_weights, self.config.l2_penalties))

    def score_catalogue(self, inputs: ModelInputs) -> Tensor:
        data, item_indices, mask = self.context.data, self.state.item_indices, inputs.sequence_mask
        coordinates = np.nonzero(mask)[0], data.item_indices[inputs.history_indices[mask]]
        history = sparse.csr_array((np.ones(mask.sum(), "f4"), coordinates), (len(inputs), len(data.item_ids)))
        popularity = POPULARITY_WEIGHT * np.log1p(data.item_train_counts)
        scores = np.outer(inputs.use_ids, popularity.astype("f4"))
        history_scores = history[:, item_indices] @ self.state.weights
        scores[:, item_indices] = np.outer(inputs.use_ids, popularity[item_indices]) + history_scores
        return self.to_device(scores)
