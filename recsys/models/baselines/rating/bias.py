"""The mean rating plus a bias for the user and one for the item."""

from torch import Tensor

from recsys.core.config import Config
from recsys.core.modes import HISTORY_ONLY
from recsys.models.base import Capabilities, ModelOutput, Recommender
from recsys.models.features.biases import Biases, RidgeBiasModel, fit_biases, select_l2_penalties
from recsys.models.inputs import ModelInputs, RunContext
from recsys.models.state import ModelArrays
from recsys.models.task import Trainer


class Bias(Recommender):
    state_type = Biases
    state: Biases
    capabilities = Capabilities(modes=(HISTORY_ONLY,), input_groups=("ids",))

    def fit(self, trainer: Trainer) -> None:
        data = self.context.data
        self.state = fit_biases(data, data.train_indices, select_l2_penalties(data))

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        offsets = self.state.compute_sums(inputs.pairs) * inputs.use_ids
        return ModelOutput(self.to_device(self.context.data.mean_rating + offsets))


class ExtendedBias(Recommender):
    """The biases that HNNER starts from, and so its counterpart with no text."""

    capabilities = Capabilities(modes=(HISTORY_ONLY,), input_groups=("ids",))

    def __init__(self, config: Config, context: RunContext) -> None:
        super().__init__(config, context)
        self.bias_model = RidgeBiasModel(context.data, context.seed, extended=True)

    def fit(self, trainer: Trainer) -> None:
        self.bias_model.fit()

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        data, biases = self.context.data, self.bias_model.compute_pair_biases(inputs, out_of_fold=out_of_fold)
        return ModelOutput(self.to_device(data.mean_rating + data.rating_unit * biases.sum(1)))

    def export_arrays(self) -> ModelArrays:
        return self.bias_model.export_arrays()

    def import_arrays(self, arrays: ModelArrays) -> None:
        self.bias_model.import_arrays(arrays)
