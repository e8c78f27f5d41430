"""Matrix factorization by alternating least squares: with biases (MF), or around the mean rating (PMF)."""

from dataclasses import dataclass
from itertools import product, starmap
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from recsys.core.config import Config
from recsys.core.modes import HISTORY_ONLY
from recsys.models.base import Capabilities, ModelOutput, Recommender
from recsys.models.features.biases import Biases, fit_biases, select_l2_penalties
from recsys.models.features.factorization import fit_factors
from recsys.models.inputs import ModelInputs
from recsys.models.task import Trainer
from recsys.models.task_builders import assign_best_state


class MfConfig(Config):
    biases: bool = Field(True, description="Add user and item biases.")
    factors: tuple[PositiveInt, ...] = Field(
        (8, 2),
        min_length=1,
        description="Numbers of factors to select from on the validation set. Without one, the first is used.",
    )
    l2_penalties: tuple[PositiveFloat, ...] = Field(
        (10, 1, 2.5, 5, 20), min_length=1, alias="penalties", description="L2 penalties to select from, likewise."
    )


@dataclass(frozen=True)
class MfState(Biases):
    stored_names: ClassVar = {"user_factors": "users", "item_factors": "items"}

    user_factors: np.ndarray  # (user_count + 1, factor_count); the last row is zero
    item_factors: np.ndarray  # (item_count + 1, factor_count), likewise


class MatrixFactorization(Recommender):
    config_type = MfConfig
    config: MfConfig
    state_type = MfState
    state: MfState
    capabilities = Capabilities(modes=(HISTORY_ONLY,), input_groups=("ids",))

    def fit(self, trainer: Trainer) -> None:
        data, train_indices = self.context.data, self.context.data.train_indices
        if self.config.biases:
            biases = fit_biases(data, train_indices, select_l2_penalties(data))
        else:
            biases = Biases(np.zeros(len(data.user_ids) + 1), np.zeros(len(data.item_ids) + 1))
        bias_sums = biases.compute_sums(data.get_review_pairs(train_indices))
        residuals = (data.ratings[train_indices] - data.mean_rating - bias_sums) / data.rating_unit

        def fit_state(factor_count: int, l2_penalty: float) -> MfState:
            factors = fit_factors(data, train_indices, residuals, factor_count, l2_penalty, self.context.seed)
            user_factors, item_factors = (np.pad(table, ((0, 1), (0, 0))).astype("f4") for table in factors)
            return MfState(biases.user_bias, biases.item_bias, user_factors, item_factors)

        grid = product(self.config.factors, self.config.l2_penalties)
        assign_best_state(self, HISTORY_ONLY, starmap(fit_state, grid))

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        data, state, pairs = self.context.data, self.state, inputs.pairs
        dot_products = (state.user_factors[pairs.user_indices] * state.item_factors[pairs.item_indices]).sum(1)
        offsets = state.compute_sums(pairs) + data.rating_unit * dot_products
        return ModelOutput(self.to_device(data.mean_rating + offsets * inputs.use_ids))
