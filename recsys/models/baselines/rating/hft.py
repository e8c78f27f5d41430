"""HFT (McAuley and Leskovec 2013): biased MF whose item factors also determine the topics of the item's reviews.

The words' topic assignments are marginalized, whereas the original samples them.
"""

from dataclasses import replace

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from recsys.core.modes import HISTORY_ONLY
from recsys.models.base import Capabilities, ModelOutput, Recommender
from recsys.models.features.biases import RidgeBiasModel
from recsys.models.inputs import ITEM_SIDE, USER_SIDE, ModelInputs, RunContext, collate_ids
from recsys.models.state import ModelArrays
from recsys.models.task import Trainer, TrainingConfig
from recsys.models.task_builders import build_rating_task
from recsys.nn.layers import IdEmbedding


class HftConfig(TrainingConfig):
    factors: int = Field(8, ge=1, description="Number of latent factors, and so of topics.")
    vocabulary_size: int = Field(5000, ge=1, alias="words", description="Number of most frequent words in the topics.")
    text_weight: float = Field(0.1, ge=0, description="Weight of the text's log-likelihood in the loss.")
    user_penalty: float = Field(
        10.0, ge=0, description="L2 penalty on a user's factors, relative to the squared errors of all their ratings."
    )
    batch_size: int = TrainingConfig.override_default("batch_size", 1024)
    learning_rate: float = TrainingConfig.override_default("learning_rate", 0.02)
    ema_epochs: float = TrainingConfig.override_default("ema_epochs", 1.0)
    patience: int = TrainingConfig.override_default("patience", 3)
    min_relative_improvement: float = TrainingConfig.override_default("min_relative_improvement", 2e-4)


class HftNetwork(nn.Module):
    def __init__(self, *, user_count: int, item_count: int, vocabulary_size: int, factor_count: int) -> None:
        super().__init__()
        self.user_embeddings = IdEmbedding(user_count, factor_count)
        self.item_embeddings = IdEmbedding(item_count, factor_count)
        self.peakiness = nn.Parameter(torch.ones(()))  # kappa
        self.topic_word_logits = nn.Parameter(0.1 * torch.randn(vocabulary_size, factor_count))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Return the dot product of the factors of `users` (B,) and `items` (B,), shape (B,)."""
        return (self.user_embeddings(users) * self.item_embeddings(items)).sum(1)

    def compute_log_likelihood(self, words: Tensor, items: Tensor, background_logits: Tensor) -> Tensor:
        """Return the summed log-likelihood of `words` (W,) in reviews of `items` (W,).

        Args:
            background_logits: What all topics share, shape (vocabulary_size, 1).
        """
        theta = (self.peakiness * self.item_embeddings.weight).softmax(1).index_select(0, items + 1)
        phi = functional.embedding(words, (background_logits + self.topic_word_logits).softmax(0))
        return (theta * phi).sum(1).log().sum()


class HFT(Recommender):
    config_type = HftConfig
    config: HftConfig
    network: HftNetwork
    capabilities = Capabilities(modes=(HISTORY_ONLY,), input_groups=("ids",), learns_from_text=True)

    def __init__(self, config: HftConfig, context: RunContext) -> None:
        super().__init__(config, context)
        self.network = HftNetwork(
            user_count=len(context.data.user_ids),
            item_count=len(context.data.item_ids),
            vocabulary_size=min(config.vocabulary_size, len(context.corpus.vocabulary)),
            factor_count=config.factors,
        )
        self.bias_model = RidgeBiasModel(context.data, context.seed)

    def _select_vocabulary(self) -> tuple[np.ndarray, Tensor]:
        """Return each corpus word's index in the topics' vocabulary, or -1, and that vocabulary's log counts."""
        corpus = self.context.corpus
        words = corpus.get_sentence_words(corpus.get_review_sentences(self.context.data.train_indices))
        counts = np.where(self.context.topics.is_topic_word, np.bincount(words, minlength=len(corpus.vocabulary)), 0)
        frequent_words = np.argsort(-counts, kind="stable")[: len(self.network.topic_word_logits)]
        vocabulary_indices = np.full(len(counts), -1)
        vocabulary_indices[frequent_words] = np.where(counts[frequent_words], np.arange(len(frequent_words)), -1)
        return vocabulary_indices, self.to_device(np.log(counts[frequent_words, None] + 0.01))

    def fit(self, trainer: Trainer) -> None:
        config, network, data, corpus = self.config, self.network, self.context.data, self.context.corpus
        self.bias_model.fit()
        vocabulary_indices, background_logits = self._select_vocabulary()
        rating_task = build_rating_task(self, HISTORY_ONLY, network, config)

        def compute_loss(batch_indices: np.ndarray) -> Tensor:
            review_indices = data.train_indices[batch_indices]
            sentence_indices = corpus.get_review_sentences(review_indices)
            words = vocabulary_indices[corpus.get_sentence_words(sentence_indices)]
            items = np.repeat(
                data.item_indices[corpus.sentence_review_indices[sentence_indices]],
                corpus.word_counts[sentence_indices],
            )
            log_likelihood = network.compute_log_likelihood(
                self.to_device(words[words >= 0]), self.to_device(items[words >= 0]), background_logits
            ) / len(review_indices)
            users = data.user_indices[review_indices]
            squared_norms = network.user_embeddings(self.to_device(users)).square().sum(1)
            penalties = squared_norms / self.to_device(data.user_train_counts[users])
            squared_error = rating_task.compute_loss(batch_indices) / data.rating_unit**2
            return squared_error - config.text_weight * log_likelihood + config.user_penalty * penalties.mean()

        trainer.run_task(replace(rating_task, compute_loss=compute_loss))

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        context, data = self.context, self.context.data
        biases = self.to_device(self.bias_model.compute_pair_biases(inputs, out_of_fold=out_of_fold)).sum(1)
        interaction = self.network(collate_ids(context, inputs, USER_SIDE), collate_ids(context, inputs, ITEM_SIDE))
        return ModelOutput(data.mean_rating + data.rating_unit * (biases + interaction))

    def export_arrays(self) -> ModelArrays:
        return self.bias_model.export_arrays()

    def import_arrays(self, arrays: ModelArrays) -> None:
        self.bias_model.import_arrays(arrays)
