"""Conversion of a model's attention and effects into the records that an Explanation holds."""

import numpy as np
from torch import Tensor

from recsys.core.modes import SIDES_BY_MODE
from recsys.explain.attribution import MaskedScorer
from recsys.explain.record import HistoryItem, Matrix, Sentence, Topic, Word
from recsys.models.base import ModelOutput
from recsys.models.inputs import ModelInputs, RunContext
from recsys.text.segmentation import find_word_spans

MIN_TOPIC_PROPORTION = 0.03  # a topic with a smaller proportion is not listed


def convert_to_array(tensor: Tensor | None, *shape: int) -> np.ndarray | None:
    """Return `tensor` as a float64 array of `shape`, or None if it is None."""
    return None if tensor is None else tensor.detach().cpu().numpy().astype(float).reshape(shape)


def _build_words(text: str, offset: int, attention: np.ndarray | None, effects: np.ndarray | None) -> list[Word]:
    """Return the words of a sentence that starts at `offset` in its review. Both arrays have one entry per word."""
    return [
        Word(
            start=offset + start,
            end=offset + end,
            attention=None if attention is None else attention[index],
            effect=None if effects is None else float(effects[index]),
        )
        for index, (start, end) in enumerate(find_word_spans(text))
    ]


def _get_review_fields(context: RunContext, review_index: int) -> dict:
    """Return the fields of `Sentence` that describe a stored review."""
    data = context.data
    item_index, rating = data.item_indices[review_index], data.ratings[review_index]
    return {
        "review_id": data.reviews.review_id.array[review_index],
        "user_id": data.user_ids[data.user_indices[review_index]],
        "item_id": data.item_ids[item_index],
        "title": data.titles[item_index],
        "rating": rating,
        "complaint": data.is_low_rating(rating),
    }


def build_sentences(
    context: RunContext,
    original_inputs: ModelInputs,
    output: ModelOutput,
    *,
    sentence_effects: dict[int, float],
    word_effects: np.ndarray | None,
    user_id: str,
    item_id: str,
    title: str,
) -> list[Sentence]:
    """Build a record for each sentence of one pair, in slot order.

    Args:
        context: The run's context.
        original_inputs: The pair's inputs before the analyst's removals.
        output: The model output after the removals.
        sentence_effects: The effects by slot. A removed sentence has no entry.
        word_effects: Shape (D * S, MAX_SENTENCE_WORDS), or None if the model has no word attention.
        user_id: The pair's user. It describes a typed review, as do `item_id` and `title`.
        item_id: The pair's item.
        title: The title of the pair's item.
    """
    corpus, sentence_indices = original_inputs.corpus, original_inputs.sentence_indices
    is_typed = corpus is not context.corpus
    typed_fields = {"review_id": None, "user_id": user_id, "item_id": item_id, "title": title, "rating": None}
    attention = convert_to_array(output.sentence_attention, -1)
    word_attention = convert_to_array(output.word_attention, sentence_indices.size, -1)

    sentences = []
    for slot in np.flatnonzero(sentence_indices >= 0).tolist():
        sentence_index, is_removed = sentence_indices.flat[slot], slot not in sentence_effects
        text = corpus.get_sentence_text(sentence_index)
        start, end = corpus.sentence_spans[sentence_index].tolist()
        words = _build_words(
            text,
            start,
            attention=None if is_removed or word_attention is None else word_attention[slot],
            effects=None if is_removed or word_effects is None else word_effects[slot],
        )
        review_fields = (
            typed_fields if is_typed else _get_review_fields(context, corpus.sentence_review_indices[sentence_index])
        )
        sentences.append(
            Sentence(
                side=SIDES_BY_MODE[original_inputs.mode][slot // sentence_indices.shape[2]],
                start=start,
                end=end,
                text=text,
                attention=None if is_removed or attention is None else attention[slot],
                effect=sentence_effects.get(slot),
                words=words,
                removed=is_removed,
                **review_fields,
            )
        )
    return sentences


def select_main_topics(topic_distribution: np.ndarray) -> np.ndarray:
    """Return the indices of the topics with at least `MIN_TOPIC_PROPORTION` of a (K,) distribution, largest first."""
    return np.argsort(-topic_distribution, kind="stable")[: (topic_distribution >= MIN_TOPIC_PROPORTION).sum()]


def build_topics(scorer: MaskedScorer, topic_names: list[str]) -> list[Topic]:
    """Build the pair's main topics. A model without a topic input gets those of its sentences, with no effects."""
    inputs, topic_model = scorer.inputs, scorer.model.context.topics
    has_topic_input = "topics" in scorer.model.capabilities.input_groups
    if has_topic_input:
        distribution = inputs.topic_distributions[0]
    else:
        distribution = topic_model.infer_distributions(inputs.corpus, inputs.sentence_indices)[0]
    topic_indices = select_main_topics(distribution)
    effects = scorer.compute_leave_one_out_effects("topics", topic_indices) if has_topic_input else {}
    return [
        Topic(
            topic=index + 1,
            name=topic_names[index],
            share=float(distribution[index]),
            effect=effects.get(index),
            words=topic_model.top_words[index],
        )
        for index in topic_indices.tolist()
    ]


def build_history(scorer: MaskedScorer, original_inputs: ModelInputs, output: ModelOutput) -> list[HistoryItem]:
    """Build a record for each history item of `original_inputs`. One that `scorer` lacks is marked as removed."""
    data = scorer.model.context.data
    effects = scorer.compute_leave_one_out_effects("history", scorer.history_slots)
    attention = convert_to_array(output.history_attention, -1)
    return [
        HistoryItem(
            item_id=data.item_ids[data.item_indices[review_index]],
            title=data.titles[data.item_indices[review_index]],
            rating=data.ratings[review_index],
            attention=attention[slot] if slot in effects and attention is not None else None,
            effect=effects.get(slot),
            disliked=data.is_low_rating(data.ratings[review_index]),
            removed=slot not in effects,
        )
        for slot, review_index in enumerate(original_inputs.history_indices[0])
        if review_index >= 0
    ]


def build_attention_matrix(
    scorer: MaskedScorer, index_by_slot: dict[int, int], output: ModelOutput, topics: list[Topic]
) -> Matrix | None:
    """Build the model's co-attention matrix, else its interaction matrix, or return None if it has neither.

    Args:
        scorer: The scorer of the pair.
        index_by_slot: The index in `Explanation.sentences` of each slot.
        output: The model output for `scorer.inputs`.
        topics: The rows of a co-attention matrix.
    """
    slots, sentence_indices = scorer.slots, scorer.inputs.sentence_indices
    co_attention = convert_to_array(output.co_attention, -1, sentence_indices.size)
    if co_attention is not None and topics:
        topic_indices = np.array([topic.topic - 1 for topic in topics])
        return Matrix(
            kind="topic-by-sentence",
            rows=list(range(len(topics))),
            columns=[index_by_slot[slot] for slot in slots.tolist()],
            values=co_attention[np.ix_(topic_indices, slots)].tolist(),
        )

    side_length = sentence_indices.shape[2]
    user_slots, item_slots = slots[slots < side_length], slots[slots >= side_length]
    interaction = convert_to_array(output.interaction, side_length, side_length)
    if interaction is not None and len(user_slots) and len(item_slots):
        return Matrix(
            kind="user-by-item",
            rows=[index_by_slot[slot] for slot in user_slots.tolist()],
            columns=[index_by_slot[slot] for slot in item_slots.tolist()],
            values=interaction[np.ix_(user_slots, item_slots - side_length)].tolist(),
        )
    return None
