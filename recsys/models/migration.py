"""The migration of tensor names from version 1 of the weights file, which has no metadata.

A run may hold files of both versions, as after resuming it or adding a study, so each file states its version.
"""

from recsys.models.state import Arrays

VERSION_KEY = "tensor_names_version"
CURRENT_METADATA = {VERSION_KEY: "2"}

_REMOVED_PREFIX = "networks."
# A tensor's name is a dotted attribute path. Each attribute had one meaning in all models, so one table suffices.
_RENAMED_ATTRIBUTES = {
    "attended": "attention_scale",
    "centre": "input_mean",
    "content": "content_projection",
    "direct": "skip_weights",
    "edge": "edge_score",
    "features": "feature_extraction",
    "first": "first_layer",
    "gaps": "time_gap_embeddings",
    "ids": "id_embeddings",
    "item_ids": "item_embeddings",
    "item_text": "item_text_vectors",
    "items": "item_embeddings",
    "lasting": "long_term_embeddings",
    "narrow": "head_projection",
    "nodes": "node_embeddings",
    "origin": "source_projection",
    "other": "neighbor_score",
    "others": "counterpart_embeddings",
    "own": "node_score",
    "plain": "mean_projections",
    "positions": "position_embeddings",
    "project": "projection",
    "project_item": "item_projection",
    "project_user": "user_projection",
    "reader": "text_encoder",
    "recent": "short_term_embeddings",
    "salience": "lexicon_attention_weight",
    "second": "second_layer",
    "sentence": "sentence_projection",
    "sequence": "sequence_encoder",
    "sequences": "sequence_views",
    "sets": "set_views",
    "spread": "input_std",
    "states": "state_projection",
    "taste": "implicit_affinity",
    "text": "text_factors",
    "topics": "topic_word_logits",
    "users": "user_embeddings",
    "weights": "signal_weights",
    "words": "lexical_match",
}


def _rename_tensor(name: str) -> str:
    attributes = name.removeprefix(_REMOVED_PREFIX).split(".")
    return ".".join(_RENAMED_ATTRIBUTES.get(attribute, attribute) for attribute in attributes)


def migrate_weights(weights: Arrays, metadata: dict[str, str] | None) -> Arrays:
    """Return `weights` under the current tensor names, given the `metadata` of their safetensors file."""
    if metadata and VERSION_KEY in metadata:
        return weights
    return {_rename_tensor(name): array for name, array in weights.items()}
