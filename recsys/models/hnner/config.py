"""The hyperparameters of HNNER."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from recsys.data.defaults import ENGLISH_ENCODER
from recsys.models.task import TrainingConfig


class HnnerConfig(TrainingConfig):
    encoder: str = Field(
        ENGLISH_ENCODER, min_length=1, description="Hugging Face name, or directory, of the pretrained encoder."
    )
    encoding_unit: Literal["word", "review"] = Field(
        "word", alias="unit", description="Whether the encoder gives one vector for each word or for each review."
    )
    tuned_layers: int = Field(
        0, ge=0, description="Number of the encoder's top layers that are first fine-tuned on the ratings."
    )
    tuning_epochs: int = Field(1, ge=1, description="Maximum number of epochs of fine-tuning.")
    tuning_learning_rate: float = Field(1e-4, gt=0, description="Learning rate of fine-tuning.")
    embedding_size: int = Field(64, ge=2, multiple_of=2, description="Width of the id, topic and sentence vectors.")
    word_state_size: int = Field(
        4, ge=1, alias="word_states", description="Number of values stored for each word, beside its attention logit."
    )
    heads: int = Field(2, ge=1, description="Number of attention heads.")
    fusion: Literal["co-attention", "concatenation", "add", "average", "product"] = Field(
        "co-attention", description="How the explicit (topic) and the implicit (encoder) branch are combined."
    )
    self_attention: bool = Field(True, description="Apply self-attention within each branch.")
    branches: Literal["both", "explicit", "implicit"] = Field(
        "both", description="The branches to use: explicit is the topics, and implicit is the encoder."
    )
    dropout: float = Field(0.1, ge=0, lt=1, description="Dropout rate of the sentence vectors and the hidden layers.")
    id_dropout: float = Field(0.5, ge=0, le=1, description="Probability of masking an id embedding in training.")
    topic_dropout: float = Field(
        0.25,
        ge=0,
        le=1,
        description="Probability of masking the topics in training, so that their effect is only what they add.",
    )
    biases: bool = Field(
        True, description="Start from closed-form biases, and keep review-given predictions within the rating scale."
    )
    extended_biases: bool = Field(
        True,
        alias="leanings",
        description="Add biases for top and for low ratings, and each user's slope on the item's bias.",
    )
    lexicon: bool = Field(True, description="Add ridge weights of unigrams and bigrams to the encoder's vectors.")
    max_review_sentences: int = Field(
        256, ge=1, alias="review_sentences", description="Maximum number of sentences in review-given mode."
    )
    max_sentences_per_side: int = Field(
        8,
        ge=1,
        alias="side_sentences",
        description="Maximum number of the user's sentences, and of the item's, in history-only mode.",
    )
    sentences_per_review: int = Field(2, ge=1, description="Maximum number of those sentences from one review.")
    learning_rate: float = TrainingConfig.override_default("learning_rate", 2e-3)
    weight_decay: float = TrainingConfig.override_default("weight_decay", 0.1)
    ema_epochs: float = TrainingConfig.override_default("ema_epochs", 1.0)
    patience: int = TrainingConfig.override_default("patience", 2)
    min_relative_improvement: float = TrainingConfig.override_default("min_relative_improvement", 1e-3)

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "best": {
            "encoder": "nlptown/bert-base-multilingual-uncased-sentiment",
            "word_states": 8,
            "id_dropout": 0.8,
            "learning_rate": 4e-3,
            "epoch_rows": 40_000,
            "patience": 3,
            "tolerance": 0,
        },
        "paper": {
            "encoder": "google-bert/bert-base-uncased",
            "unit": "review",
            "id_dropout": 0,
            "topic_dropout": 0,
            "biases": False,
            "leanings": False,
            "lexicon": False,
            "side_sentences": 48,
            "sentences_per_review": 48,
            "learning_rate": 1e-3,
            "weight_decay": 0,
            "averaging": 0,
            "patience": 5,
            "tolerance": 0,
            "epoch_rows": 10**9,
            "epochs": 100,
        },
    }
