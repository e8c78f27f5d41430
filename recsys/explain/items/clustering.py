"""Clustering of sentences by their embeddings, and naming of each cluster by its distinctive words."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recsys.explain.items.embeddings import build_content_word_matrix, get_stem_embeddings
from recsys.models.inputs import RunContext

MAX_CLUSTER_COUNT = 6
MIN_REVIEW_COUNT = 2  # the sentences of a single review are not a theme
MIN_MERGE_SIMILARITY = 0.1  # the mean cosine between two clusters that merge
MIN_MEMBER_SIMILARITY = 0.25  # the cosine between a sentence and its cluster's centroid
MAX_SEED_COUNT = 1500  # linkage is quadratic, so the sentences of largest weight are clustered and the rest assigned
MAX_NAME_WORD_COUNT = 3


@dataclass(frozen=True)
class Cluster:
    members: np.ndarray  # indices into the clustered sentences, most representative first
    words: list[str]


def _count_reviews_per_stem(stems: sparse.csr_array, review_indices: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Count the reviews of `members` that use each stem, shape (stem_count,). Repetition in a review counts once."""
    occurrences = stems[members].tocoo()
    _, stem_indices = np.unique([review_indices[members][occurrences.row], occurrences.col], axis=1)
    return np.bincount(stem_indices, minlength=stems.shape[1])


def _build_named_cluster(
    context: RunContext,
    words: sparse.csr_array,
    stems: sparse.csr_array,
    review_counts: np.ndarray,
    members: np.ndarray,
) -> Cluster:
    """Name a cluster by the stems that are frequent in it and rare outside it, each in its most frequent form."""
    embeddings = get_stem_embeddings(context)
    cluster_counts, total_counts = stems[members].sum(axis=0), stems.sum(axis=0).clip(min=1)
    scores = review_counts * np.sqrt(cluster_counts / total_counts * embeddings.idf)
    scores[review_counts < MIN_REVIEW_COUNT] = 0
    name_stems = np.argsort(-scores, kind="stable")[: min(MAX_NAME_WORD_COUNT, np.count_nonzero(scores))]
    word_indices = (embeddings.word_to_stem[:, name_stems].toarray().T * words[members].sum(axis=0)).argmax(axis=1)
    # Members that contain a word of the name come first, so that the first quotes justify the name.
    lacks_name_stem = stems[members][:, name_stems].sum(axis=1) == 0
    ordered_members = members[np.argsort(lacks_name_stem, kind="stable")]
    return Cluster(ordered_members, [context.topics.vocabulary[index] for index in word_indices])


def cluster_sentences(
    context: RunContext, sentence_indices: np.ndarray, weights: np.ndarray, ignored_words: Collection[str] = ()
) -> list[Cluster]:
    """Cluster sentences by average linkage, then assign each sentence to the nearest centroid.

    Args:
        context: The run's context.
        sentence_indices: Sentences of the run's corpus, shape (N,).
        weights: Their non-negative importance, shape (N,).
        ignored_words: Words whose stems neither group sentences nor name a cluster.

    Returns:
        Up to `MAX_CLUSTER_COUNT` clusters, by descending total weight. A sentence that is similar to none is omitted.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform
    from sklearn.preprocessing import normalize

    words = build_content_word_matrix(context, sentence_indices)
    if not words.nnz:
        return []
    embeddings = get_stem_embeddings(context)
    stems = embeddings.build_stem_matrix(words, ignored_words)
    if not (stems.sum(axis=0) > 1).any():
        return []
    vectors, review_indices = (
        embeddings.embed_sentences(stems),
        context.corpus.sentence_review_indices[sentence_indices],
    )

    def select_top_clusters(indices: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        clusters = [indices[labels == label] for label in np.unique(labels)]
        clusters = [members for members in clusters if len(set(review_indices[members])) >= MIN_REVIEW_COUNT]
        return sorted(clusters, key=lambda members: -weights[members].sum())[:MAX_CLUSTER_COUNT]

    seeds = np.argsort(-weights * vectors.any(axis=1), kind="stable")[:MAX_SEED_COUNT]
    distances = squareform((1 - vectors[seeds] @ vectors[seeds].T).clip(min=0), checks=False)
    seed_labels = fcluster(linkage(distances, "average"), 1 - MIN_MERGE_SIMILARITY, "distance")
    seed_clusters = select_top_clusters(seeds, seed_labels)
    if not seed_clusters:
        return []

    centroids = normalize(np.array([vectors[members].mean(axis=0) for members in seed_clusters]))
    similarities = vectors @ centroids.T
    max_similarities = similarities.max(axis=1)
    assigned = np.argsort(-max_similarities * np.sqrt(weights), kind="stable")
    assigned = assigned[max_similarities[assigned] >= MIN_MEMBER_SIMILARITY]
    labels = similarities[assigned].argmax(axis=1)
    # Vectors of rare words can be similar by chance, so a member must also have a stem in common with another review.
    has_common_stem = np.zeros(len(assigned), bool)
    for label in np.unique(labels):
        members = assigned[labels == label]
        is_common_stem = _count_reviews_per_stem(stems, review_indices, members) >= MIN_REVIEW_COUNT
        has_common_stem[labels == label] = stems[members] @ is_common_stem > 0
    return [
        _build_named_cluster(context, words, stems, _count_reviews_per_stem(stems, review_indices, members), members)
        for members in select_top_clusters(assigned[has_common_stem], labels[has_common_stem])
    ]
