"""Fine-tuning of the encoder's top layers on the training ratings, before HNNER encodes the corpus."""

import numpy as np
import regex
import torch
from torch import Tensor, nn

from recsys.core import metrics, ragged
from recsys.core.modes import REVIEW_GIVEN
from recsys.data.indices import TRAIN
from recsys.models.hnner.config import HnnerConfig
from recsys.models.inputs import RunContext
from recsys.models.scoring import get_scorable_indices
from recsys.models.state import Arrays
from recsys.models.task import Trainer, TrainingConfig, TrainingTask
from recsys.models.task_builders import sample_validation_indices
from recsys.text.encoder.transformer import Encoder, EncodingUnit

WEIGHT_PREFIX = "encoder."  # of the tuned weights, among the model's fitted arrays
MAX_REVIEW_SENTENCES = 8
MAX_SENTENCE_TOKENS = 64
SENTENCE_BATCH_SIZE = 48
MAX_VALIDATION_REVIEWS = 1000
VALIDATION_BATCH_SIZE = 128
TRAINING_OVERRIDES = {"batch_size": 32, "epoch_rows": 10**9, "averaging": 0.2}


class TunedEncoder(Encoder):
    """A pretrained encoder in which some weights are replaced by fine-tuned ones."""

    def __init__(self, name: str, revision: str, unit: EncodingUnit, device: torch.device, arrays: Arrays) -> None:
        super().__init__(name, revision, unit, device)
        self.set_tuned_arrays(arrays)

    def set_tuned_arrays(self, arrays: Arrays) -> None:
        """Keep the `arrays` whose names start with WEIGHT_PREFIX. Call it before the first text is encoded."""
        self.tuned_arrays = {name: array for name, array in sorted(arrays.items()) if name.startswith(WEIGHT_PREFIX)}

    @property
    def _weight_overrides(self) -> Arrays:
        return {name.removeprefix(WEIGHT_PREFIX): array for name, array in self.tuned_arrays.items()}

    @property
    def cache_key(self) -> None:
        """Its vectors are specific to one fit, so they are not cached."""


class _ResidualRegressor:
    """A copy of the encoder under an attention pool, which predicts a rating's residual after the biases."""

    def __init__(self, context: RunContext, encoder: Encoder, tuned_layer_count: int) -> None:
        self._context, self._dtype, self._unit = context, encoder.dtype, encoder.unit
        self._tokenizer, self._transformer = encoder.load_model_copy(torch.float32)
        first_tuned_layer = self._transformer.config.num_hidden_layers - tuned_layer_count
        self.tuned_parameters: dict[str, nn.Parameter] = {}
        for name, parameter in self._transformer.named_parameters():
            layer_match = regex.search(r"\.(\d+)\.", f".{name}")
            parameter.requires_grad_(layer_match is not None and int(layer_match[1]) >= first_tuned_layer)
            if parameter.requires_grad:
                self.tuned_parameters[name] = parameter
        self.head = nn.Linear(self._transformer.config.hidden_size, 2).to(context.device)  # a logit and a value
        nn.init.zeros_(self.head.weight)

    def predict_residuals(self, review_indices: np.ndarray) -> Tensor:
        """Return shape (B,), for `review_indices` (B,) that all have text."""
        corpus, device = self._context.corpus, self._context.device
        sentence_indices = corpus.get_review_sentences(review_indices, MAX_REVIEW_SENTENCES)
        sentence_counts = corpus.sentence_counts[review_indices].clip(max=MAX_REVIEW_SENTENCES)
        batch_indices = np.repeat(np.arange(len(review_indices)), sentence_counts)
        max_tokens = min(MAX_SENTENCE_TOKENS, self._tokenizer.model_max_length)
        sums = self.head.weight.new_zeros(len(review_indices), 2)  # the softmax's denominator and numerator
        length_order = np.argsort(corpus.word_counts[sentence_indices], kind="stable")
        for chunk in ragged.iterate_chunks(length_order, SENTENCE_BATCH_SIZE):
            texts = list(map(corpus.get_sentence_text, sentence_indices[chunk]))
            tokens = self._tokenizer(texts, padding=True, truncation=True, max_length=max_tokens, return_tensors="pt")
            token_ids, mask = tokens["input_ids"].to(device), tokens["attention_mask"].to(device)
            with torch.autocast(device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
                states = self._transformer(input_ids=token_ids, attention_mask=mask).last_hidden_state
            if self._unit == "review":  # the ReviewEncoder takes only the [CLS] vector
                states, mask = states[:, :1], mask[:, :1]
            logits, values = (4 * self.head(states.float())).unbind(2)
            weights = logits.clamp(-20, 20).exp() * mask
            sentence_sums = torch.stack([weights, weights * values], 2).sum(1)
            sums = sums.index_add(0, self._context.to_device(batch_indices[chunk]), sentence_sums)
        return sums[:, 1] / sums[:, 0]


def finetune_encoder(
    trainer: Trainer, config: HnnerConfig, context: RunContext, encoder: Encoder, residuals: np.ndarray
) -> Arrays:
    """Fine-tune a copy of the top `config.tuned_layers` layers of `encoder`.

    Args:
        residuals: The regression target of every review, in rating units, shape (review_count,).

    Returns:
        The tuned weights in float16, by their names with WEIGHT_PREFIX.
    """
    regressor = _ResidualRegressor(context, encoder, config.tuned_layers)
    train_indices = get_scorable_indices(context, TRAIN, REVIEW_GIVEN)
    valid_indices = sample_validation_indices(context, REVIEW_GIVEN, MAX_VALIDATION_REVIEWS)

    def compute_loss(batch_indices: np.ndarray) -> Tensor:
        review_indices = train_indices[batch_indices]
        errors = regressor.predict_residuals(review_indices) - context.to_device(residuals[review_indices])
        return errors.square().mean()

    @torch.no_grad()
    def compute_validation_rmse() -> float:
        batches = ragged.iterate_chunks(valid_indices, VALIDATION_BATCH_SIZE)
        predictions = torch.cat([regressor.predict_residuals(batch) for batch in batches]).cpu().numpy()
        return context.data.rating_unit * metrics.compute_rmse(residuals[valid_indices], predictions)

    parameters = [*regressor.tuned_parameters.values(), *regressor.head.parameters()]
    overrides = {"epochs": config.tuning_epochs, "learning_rate": config.tuning_learning_rate}
    task = TrainingTask(
        name="encoder",
        network=nn.ParameterList(parameters),  # the transformer stays in evaluation mode: few passes need no dropout
        parameters=parameters,
        example_count=len(train_indices),
        compute_loss=compute_loss,
        validate=compute_validation_rmse if len(valid_indices) else None,
        metric="rmse",
        config=TrainingConfig.model_validate(TRAINING_OVERRIDES | overrides),
    )
    trainer.run_task(task)
    tuned_parameters = regressor.tuned_parameters.items()
    return {WEIGHT_PREFIX + name: parameter.detach().half().cpu().numpy() for name, parameter in tuned_parameters}
