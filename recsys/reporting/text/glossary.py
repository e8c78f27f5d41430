"""The terms and model names that the report defines for a non-technical reader."""

import re
from collections.abc import Iterable

from recsys.core.colors import NEGATIVE_EFFECT, POSITIVE_EFFECT, Shade
from recsys.explain.document import Key, Span
from recsys.models.registry import MODELS
from recsys.reporting.text.comparison import get_model_summary

LEGEND = (
    Key("Held out", "Reviews that were kept from the models in training, and then used to test them."),
    Key("Uses text", "Whether a model uses the words of reviews. The others show what is reached without them."),
    Key("Average error", "MAE: how far a predicted rating is from the real one, on average."),
    Key("Typical error", "RMSE: like the average error, but large misses count for more."),
    Key(
        "In the top ten",
        "HR@10: how often the item that a user went on to review was among the first ten. HR@20 is the top twenty.",
    ),
    Key("Position score", "NDCG@10: 1 if that item always comes first, 0 if it is never in the top ten."),
    Key("95% interval", "The range in which the true gain probably lies. If it holds zero, there may be no gain."),
    Key(
        "Seed",
        "One training of a model. Training involves chance, so each seed gives a slightly different model. "
        "A model's figures are the mean over its seeds.",
    ),
    Key(
        "Effect",
        "The model's answer minus its answer without that sentence or earlier item.",
        [Span(" lifts ", Shade(POSITIVE_EFFECT, 0.6)), Span(" "), Span(" sinks ", Shade(NEGATIVE_EFFECT, 0.6))],
    ),
)
# A term is defined only if the report matches its regular expression.
TERMS_BY_PATTERN = {
    r"\bp = ": Key("p", "How often chance alone gives a gap this large. A gap counts only if p is under 0.05."),
    r"\bstud(y|ies)\b": Key(
        "Study", "Further trainings, from the Compare page. The baselines study adds rival models."
    ),
    "validation": Key("Validation reviews", "Held-out reviews that decide when training stops."),
    r"\bMRR\b": Key("MRR", "Like the position score, but it falls faster as the item moves down the list."),
    r"\bbiases\b": Key("Biases", "How far a user's or an item's ratings tend to lie above or below the mean."),
    r"\bfactors\b|user vector": Key(
        "Factors, vector", "Numbers learned for each user and item, which stand for tastes and qualities."
    ),
    r"\bsequence\b": Key("Sequence", "The items that a user reviewed, in order."),
    r"\btopics\b": Key("Topics", "Groups of words that tend to occur in the same reviews."),
    "encoder": Key("Encoder", "A ready-made language model that turns text into numbers."),
    "branches": Key("Branches", "The two ways in which a model reads a text: by its topics, and by an encoder."),
    "word2vec": Key("word2vec", "Numbers learned for each word, which are alike for words that are used alike."),
    r"\bridge\b": Key("Ridge regression", "A sum of learned weights, one for each word or id, which are kept small."),
    "attention": Key("Attention", "Learned weights for how much a model looks at each word, sentence or item."),
    "GRU|transformer|CNN": Key("GRU, transformer, CNN", "Kinds of neural network that read words or items in order."),
    "softmax": Key("Softmax loss", "A way to train a model to pick the next item out of all the items."),
    r"\bgraph\b": Key("Graph", "The links between users and the items that they reviewed."),
}


def build_legend(texts: Iterable[str]) -> list[Key]:
    """Return `LEGEND` and the terms that occur in `texts`."""
    text = " ".join(texts)
    return [*LEGEND, *(key for pattern, key in TERMS_BY_PATTERN.items() if re.search(pattern, text))]


def list_defined_models(names: Iterable[str]) -> list[str]:
    """Return the distinct `names`, followed by the models that their summaries mention."""
    names = list(names)
    capitalized_words = [word.lower() for name in names for word in re.findall(r"\b[A-Z]\w+", get_model_summary(name))]
    return list(dict.fromkeys([*names, *(name for name in capitalized_words if name in MODELS)]))
