"""pyLDAvis as one self-contained page, with the run's topic numbers and names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from markupsafe import Markup

from recsys.models.inputs import RunContext
from recsys.runs.config_resolution import TOPICS_STAGE
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import load_topic_names
from recsys.text.topics.model import RELEVANCE_WEIGHT, TopicModel
from recsys.ui.components.html import format_template, read_asset

TERM_COUNT = 20
_COMPONENT_KEY = "topic-map"
_COMPONENT_SCRIPT = read_asset("topics/ldavis.js")
_COMPONENT_HTML = '<iframe title="Topic map" style="display: block; width: 100%; border: 0"></iframe>'


def build_map_data(topic_model: TopicModel, word_count: int) -> dict[str, Any]:
    """Return the JSON data of pyLDAvis. `word_count` is the number of training tokens in the topic vocabulary."""
    import pyLDAvis

    vocabulary_mask = topic_model.is_topic_word
    word_distributions = topic_model.word_given_topic[vocabulary_mask].T.astype(float).clip(min=1e-12)
    word_distributions /= word_distributions.sum(axis=1, keepdims=True)
    prepared_data = pyLDAvis.prepare(
        word_distributions,
        topic_model.topic_proportions[None].astype(
            float
        ),  # pyLDAvis only sums over documents, so one document represents all
        [word_count],
        np.array(topic_model.vocabulary, dtype=object)[vocabulary_mask],
        word_count * topic_model.topic_proportions @ word_distributions,
        R=TERM_COUNT,
        lambda_step=0.1,
        mds=lambda distributions: pyLDAvis.js_PCoA(distributions).real,  # similar topics give complex coordinates
        n_jobs=1,
        plot_opts={"xlab": "", "ylab": ""},
        sort_topics=False,
    )
    return prepared_data.to_dict()


@st.cache_resource(max_entries=4, show_spinner=False)
def _get_map_data(stage_directory: Path, _context: RunContext) -> dict[str, Any]:
    """The cache key is the topic model's `stage_directory`, which renaming a topic does not change."""
    word_indices, _ = _context.corpus.get_review_words(_context.data.train_indices)
    return build_map_data(_context.topics, int(_context.topics.is_topic_word[word_indices].sum()))


def _read_trusted_asset(path: str) -> Markup:
    return Markup(Path(path).read_text(encoding="utf-8"))


def _build_map_html(run: LoadedRun) -> str:
    from pyLDAvis import urls

    return format_template(
        "ldavis",
        stylesheet=_read_trusted_asset(urls.LDAVIS_CSS_LOCAL),
        scripts=[_read_trusted_asset(urls.D3_LOCAL), _read_trusted_asset(urls.LDAVIS_LOCAL)],
        map_data=_get_map_data(run.get_stage_directory(TOPICS_STAGE), run.context),
        topic_names=load_topic_names(run),
        relevance_weight=RELEVANCE_WEIGHT,
    )


def render_map(run: LoadedRun, selected_topic: int, on_select: Callable[[int], None]) -> None:
    """Render the map with `selected_topic` highlighted. A click on a circle calls `on_select` with its topic."""

    def handle_click() -> None:
        if (topic := st.session_state[_COMPONENT_KEY].clicked) is not None:
            on_select(int(topic))

    component = st.components.v2.component("ldavis", html=_COMPONENT_HTML, js=_COMPONENT_SCRIPT)
    component_data = {"html": _build_map_html(run), "topic": selected_topic}
    component(data=component_data, key=_COMPONENT_KEY, on_clicked_change=handle_click)
