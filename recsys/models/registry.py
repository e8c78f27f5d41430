"""Every model by name. A model joins the commands, the pages and the contract tests with one line here."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from recsys.core.errors import UserError
from recsys.core.modes import RANKING, SIDES_BY_MODE, Mode, StudyType
from recsys.models.base import Recommender
from recsys.models.baselines.ranking.attrec import AttRec
from recsys.models.baselines.ranking.ease import EASE
from recsys.models.baselines.ranking.popularity import Popularity
from recsys.models.baselines.ranking.sequential import GRU4Rec, SASRec
from recsys.models.baselines.rating.bias import Bias, ExtendedBias
from recsys.models.baselines.rating.hft import HFT
from recsys.models.baselines.rating.mf import MatrixFactorization
from recsys.models.baselines.rating.tfidf import TfidfRidge
from recsys.models.baselines.two_tower.apse import APSE
from recsys.models.baselines.two_tower.deepconn import DeepCoNN
from recsys.models.baselines.two_tower.narre import NARRE
from recsys.models.baselines.two_tower.ssg import SSG
from recsys.models.dlur.model import DLUR
from recsys.models.hnner.model import HNNER


@dataclass(frozen=True)
class ModelSpec:
    """A registered model.

    Attributes:
        summary: One phrase for the pages, in plain words.
        fit_seconds: The approximate time to fit 10,000 training reviews on one core, after the text is encoded.
        overrides: The config values, by key, that distinguish this model from others of its class.
        study_type: The study that fits it.
        base_model: For a variant, the model whose settings apply to it too.
        reconstructed_modes: The modes in which it is built from a description that lacks details.
        no_text_counterpart: The model that differs from it only in using no text.
    """

    model_class: type[Recommender]
    summary: str
    _: KW_ONLY
    fit_seconds: float = 10
    overrides: Mapping[str, Any] = field(default_factory=dict)
    study_type: StudyType = "baselines"
    base_model: str | None = None
    reconstructed_modes: tuple[Mode, ...] = ()
    no_text_counterpart: str | None = None


def _build_hnner_variant(study_type: StudyType, summary: str, **overrides: Any) -> ModelSpec:
    return ModelSpec(HNNER, summary, fit_seconds=25, overrides=overrides, study_type=study_type, base_model="hnner")


def _build_dlur_variant(study_type: StudyType, summary: str, **overrides: Any) -> ModelSpec:
    seconds = 8 if "text" in overrides else 22
    return ModelSpec(DLUR, summary, fit_seconds=seconds, overrides=overrides, study_type=study_type, base_model="dlur")


def _build_reconstruction(model_class: type[Recommender], summary: str, seconds: float, **overrides: Any) -> ModelSpec:
    modes = tuple(SIDES_BY_MODE)
    return ModelSpec(model_class, summary, fit_seconds=seconds, overrides=overrides, reconstructed_modes=modes)


_BPR: dict[str, Any] = {"rates": False, "ranks": "bpr"}
_TEXT_BPR: dict[str, Any] = {**_BPR, "dropout": 0.0, "ranking_learning_rate": 4e-3}
_TEXT_ONLY_BPR: dict[str, Any] = {**_TEXT_BPR, "ids": False}
_NO_SELF_ATTENTION: dict[str, Any] = {"self_attention": False}

MODELS: dict[str, ModelSpec] = {  # the simplest first
    "bias": ModelSpec(Bias, "the mean rating, and how generous the user and how liked the item is", fit_seconds=1),
    "popularity": ModelSpec(Popularity, "the most reviewed items, for everyone", fit_seconds=1),
    "ease": ModelSpec(EASE, "items reviewed by the same people", fit_seconds=2),
    "leanings": ModelSpec(
        ExtendedBias, "biases for top and bad ratings too: what HNNER knows with no text", fit_seconds=1
    ),
    "pmf": ModelSpec(
        MatrixFactorization,
        "rating factors around the mean, with no biases",
        fit_seconds=1,
        overrides={"biases": False},
    ),
    "mf": ModelSpec(MatrixFactorization, "biases and rating factors", fit_seconds=1),
    "gru4rec": ModelSpec(GRU4Rec, "a GRU over the user's items, with a softmax loss", fit_seconds=8),
    "attrec": ModelSpec(AttRec, "attention over the user's latest items, and a user vector", fit_seconds=5),
    "sasrec": ModelSpec(SASRec, "a transformer over the user's items, with a softmax loss", fit_seconds=12),
    "tfidf": ModelSpec(TfidfRidge, "ridge regression on words, word pairs and ids", fit_seconds=4),
    "hft": ModelSpec(HFT, "rating factors that must also explain the topics of an item's reviews", fit_seconds=3),
    "deepconn": ModelSpec(
        DeepCoNN,
        "a text CNN for each side; it ranks by predicted rating",
        fit_seconds=12,
        overrides={"ranks": "by-rating"},
    ),
    "deepconn-bpr": ModelSpec(DeepCoNN, "DeepCoNN trained to rank", fit_seconds=15, overrides=_TEXT_BPR),
    "narre": ModelSpec(NARRE, "attention over the user's and the item's reviews, and id factors", fit_seconds=10),
    "safmr": _build_reconstruction(DeepCoNN, "DeepCoNN with self-attention over its features", 14, self_attention=True),
    "apse": _build_reconstruction(
        APSE, "attention between the two sides' text; it ranks by predicted rating", 14, ranks="by-rating"
    ),
    "apse-bpr": _build_reconstruction(APSE, "APSE trained to rank", 14, **_BPR),
    "ssg": ModelSpec(
        SSG,
        "reviews as a set, a sequence and a graph",
        fit_seconds=20,
        overrides={"ranks": "bpr"},
        reconstructed_modes=(RANKING,),
    ),
    "prl": _build_reconstruction(APSE, "attention between the two sides' text, with no ids", 14, **_TEXT_ONLY_BPR),
    "prs": _build_reconstruction(
        APSE,
        "a GRU over the text of the user's latest items",
        8,
        **_TEXT_ONLY_BPR,
        long_term=False,
        history=10,
        epochs=25,
    ),
    "prsl": _build_reconstruction(APSE, "PRL and PRS together", 18, **_TEXT_ONLY_BPR, history=10),
    "hnner-add": _build_hnner_variant("fusion", "the two branches added", **_NO_SELF_ATTENTION, fusion="add"),
    "hnner-average": _build_hnner_variant(
        "fusion", "the two branches averaged", **_NO_SELF_ATTENTION, fusion="average"
    ),
    "hnner-concatenation": _build_hnner_variant(
        "fusion", "the two branches side by side", **_NO_SELF_ATTENTION, fusion="concatenation"
    ),
    "hnner-product": _build_hnner_variant(
        "fusion", "the two branches multiplied, element by element", **_NO_SELF_ATTENTION, fusion="product"
    ),
    "hnner-no-self-attention": _build_hnner_variant("fusion", "co-attention alone", self_attention=False),
    "hnner-no-co-attention": _build_hnner_variant("fusion", "self-attention alone", fusion="concatenation"),
    "hnner-e": _build_hnner_variant("ablation", "topics only, with no encoder", branches="explicit"),
    "hnner-i": _build_hnner_variant("ablation", "the encoder only, with no topics", branches="implicit"),
    "dlur-factor": _build_dlur_variant("ablation", "factors and text, with no sequence", sequence=False),
    "dlur-sr": _build_dlur_variant("ablation", "the sequence only", ratings=False, text="none"),
    "dlur-lfm": _build_dlur_variant("ablation", "text and sequence, with no rating factors", ratings=False),
    "dlur-re": _build_dlur_variant("ablation", "factors and sequence, with no text", text="none"),
    "dlur-att": _build_dlur_variant("ablation", "the mean word2vec vector in place of attention", text="mean"),
    "hnner-no-lexicon": _build_hnner_variant("additions", "no ridge weights of words", lexicon=False),
    "hnner-no-leanings": _build_hnner_variant("additions", "plain biases", leanings=False),
    "hnner-no-biases": _build_hnner_variant("additions", "no biases solved beforehand", biases=False),
    "dlur-no-cooccurrence": _build_dlur_variant(
        "additions", "no counts of items reviewed together", cooccurrence=False
    ),
    "dlur-no-implicit": _build_dlur_variant("additions", "no factors of who reviewed what", implicit_factors=0),
    "dlur-no-time-gaps": _build_dlur_variant("additions", "no times between the user's reviews", time_gaps=False),
    "dlur-no-word-match": _build_dlur_variant(
        "additions", "no match of the user's words with the item's", word_match=False
    ),
    "dlur-no-typicality": _build_dlur_variant(
        "additions", "no head start for an item's typical sentences", typicality=0
    ),
    "hnner": ModelSpec(
        HNNER, "topics fused with an encoder's reading of the text", fit_seconds=25, no_text_counterpart="leanings"
    ),
    "dlur": ModelSpec(
        DLUR, "rating factors, review text and the user's sequence", fit_seconds=22, no_text_counterpart="dlur-re"
    ),
}

DEFAULT_RATING_MODELS = ("bias", "hnner")
DEFAULT_MODELS = ("bias", "popularity", "ease", "hnner", "dlur")  # the cheap ones first
DEFAULT_RATING_MODEL = "hnner"
DEFAULT_RANKING_MODEL = "dlur"


def get_model_class(name: str) -> type[Recommender]:
    if name not in MODELS:
        raise UserError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[name].model_class


def get_model_label(name: str) -> str:
    """Return `name`, with a suffix if the model is a reconstruction."""
    modes = MODELS[name].reconstructed_modes if name in MODELS else ()
    if not modes:
        return name
    return f"{name} (ranking: reconstruction)" if modes == (RANKING,) else f"{name} (reconstruction)"


def format_model_name(name: str) -> str:
    """Return `get_model_label` with the name in upper case, as the pages display it."""
    return get_model_label(name).replace(name, name.upper(), 1)
