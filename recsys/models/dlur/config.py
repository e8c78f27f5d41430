"""The hyperparameters of DLUR."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from recsys.models.task import TrainingConfig


class DlurConfig(TrainingConfig):
    use_ratings: bool = Field(True, alias="ratings", description="Use the ratings and their latent factors.")
    use_sequence: bool = Field(True, alias="sequence", description="Use the transformer over the user's items.")
    text: Literal["attention", "mean", "none"] = Field(
        "attention", description="The text factors: interactive attention, the mean word2vec vector, or none."
    )
    embedding_size: int = Field(64, ge=1, description="Width of the item embeddings and of the user vector.")
    factors: int = Field(8, ge=1, description="Number of latent factors of the ratings.")
    factor_penalty: float = Field(5.0, gt=0, description="L2 penalty on those factors.")
    word_size: int = Field(64, ge=1, description="Width of the word vectors.")
    text_size: int = Field(32, ge=1, description="Width of the text transformers and of the text factors.")
    layers: int = Field(1, ge=1, description="Number of layers in each transformer.")
    heads: int = Field(2, ge=1, description="Number of attention heads.")
    expansion: int = Field(2, ge=1, description="Feed-forward width as a multiple of the layer's width.")
    dropout: float = Field(0.5, ge=0, lt=1, description="Dropout rate of the sequence transformer.")
    loss: Literal["softmax", "bpr"] = Field(
        "softmax", description="Softmax fits retrieval and then the text factors. BPR fits both jointly."
    )
    negatives: int = Field(5, ge=1, description="Number of in-batch negatives for each positive.")
    word_interaction: Literal["mean", "pairs"] = Field(
        "mean", description="Compare each word with the other document's mean, or with each of its words."
    )
    sif_weighting: bool = Field(
        True, alias="rarity", description="Lower the attention prior of frequent words (smooth inverse frequency)."
    )
    sequence_input: Literal["ids", "content"] = Field(
        "ids", description="Represent a history item by its embedding, or by its mean word vector."
    )
    cooccurrence: bool = Field(
        True, description="Add item co-occurrence counts to the score, and give popularity a non-zero initial weight."
    )
    implicit_factors: int = Field(64, ge=0, description="Number of SVD factors of the interactions. 0 turns them off.")
    time_gaps: bool = Field(True, description="Embed the time between each history item and the latest one.")
    lexical_match: bool = Field(
        True, alias="word_match", description="Add a TF-IDF match of the user's words with the item's to the score."
    )
    consensus_prior_weight: float = Field(
        2.5,
        ge=0,
        alias="typicality",
        description="Weight of the attention prior for sentences whose words many of the item's reviews use.",
    )
    max_sequence_length: int = Field(30, ge=1, alias="history", description="Maximum number of history items.")
    max_sentences_per_side: int = Field(
        12, ge=1, alias="side_sentences", description="Maximum number of the user's sentences, and of the item's."
    )
    sentences_per_review: int = Field(3, ge=1, description="Maximum number of those sentences from one review.")
    candidate_count: int = Field(
        30, ge=20, alias="candidates", description="Number of retrieved items that the text factors re-rank."
    )
    text_epochs: int = Field(1, ge=1, description="`epochs` for the text factors, under the softmax loss.")
    text_samples_per_epoch: int = Field(
        7200, ge=1, alias="text_epoch_rows", description="`epoch_rows` for the text factors, under the softmax loss."
    )
    text_batch_size: int = Field(120, ge=1, description="`batch_size` for the text factors, under the softmax loss.")
    text_learning_rate: float = Field(
        3e-3, gt=0, description="`learning_rate` for the text factors, under the softmax loss."
    )
    text_dropout: float = Field(0.2, ge=0, lt=1, description="Dropout rate of the sentence vectors.")
    batch_size: int = TrainingConfig.override_default("batch_size", 240)
    samples_per_epoch: int = TrainingConfig.override_default("samples_per_epoch", 15_000)
    learning_rate: float = TrainingConfig.override_default("learning_rate", 1e-2)
    weight_decay: float = TrainingConfig.override_default("weight_decay", 1.0)
    ema_epochs: float = TrainingConfig.override_default("ema_epochs", 1.0)
    patience: int = TrainingConfig.override_default("patience", 3)
    min_relative_improvement: float = TrainingConfig.override_default("min_relative_improvement", 2e-3)

    @property
    def has_lexical_match(self) -> bool:
        return self.lexical_match and self.text == "attention"

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "best": {"epoch_rows": 60_000, "patience": 4, "tolerance": 0},
        "paper": {
            "embedding_size": 512,
            "text_size": 512,
            "factors": 300,
            "word_size": 300,
            "layers": 6,
            "heads": 4,
            "expansion": 4,
            "loss": "bpr",
            "word_interaction": "pairs",
            "sequence_input": "content",
            "rarity": False,
            "cooccurrence": False,
            "implicit_factors": 0,
            "time_gaps": False,
            "word_match": False,
            "typicality": 0,
            "candidates": 50,
            "tolerance": 0,
            "epoch_rows": 10**9,
            "dropout": 0.3,
            "text_dropout": 0.3,
            "batch_size": 400,
            "chunk_size": 12,
            "learning_rate": 1e-4,
            "weight_decay": 0.001,
            "averaging": 0,
            "patience": 5,
            "epochs": 100,
        },
    }
