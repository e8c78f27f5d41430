"""The same ranking for every user: by the items' number of training reviews."""

import numpy as np
from torch import Tensor

from recsys.core.modes import RANKING
from recsys.models.base import Capabilities, Ranker
from recsys.models.inputs import ModelInputs
from recsys.models.task import Trainer


class Popularity(Ranker):
    capabilities = Capabilities(modes=(RANKING,), input_groups=("ids",))

    def fit(self, trainer: Trainer) -> None:
        """The dataset already has the counts."""

    def score_catalogue(self, inputs: ModelInputs) -> Tensor:
        return self.to_device(np.outer(inputs.use_ids, np.log1p(self.context.data.item_train_counts).astype("f4")))
