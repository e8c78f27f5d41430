"""DLUR, a ranking model: rating factors, text factors and the user's sequence, against the item's factors.

This module fits the model and converts its inputs to tensors. The equations are in network.py.
docs/concepts/dlur.md lists the departures from the paper.

Shapes: B pairs, N items to score, S sentences a document, G groups of A users and N items.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from recsys.core.modes import RANKING
from recsys.core.ragged import PADDING_INDEX
from recsys.models.base import Capabilities, ModelOutput, select_input_groups
from recsys.models.dlur import features, training
from recsys.models.dlur.config import DlurConfig
from recsys.models.dlur.lexical_match import LexicalMatch, build_word_profiles, compute_consensus_by_fold
from recsys.models.dlur.network import DlurBatch, DlurNetwork, DlurSizes, FoldFactors, SparseCounts
from recsys.models.documents import build_match_output, collate_documents, collate_word_bags, compute_sif_weights
from recsys.models.features.folds import get_user_folds
from recsys.models.inputs import ITEM_SIDE, USER_SIDE, InputLimits, ModelInputs, RunContext
from recsys.models.interactive_attention import MeanTextFactors, TextFactors, compute_mean_vectors
from recsys.models.scoring import compute_target_ranks
from recsys.models.state import ArrayState, ModelArrays
from recsys.models.task import Trainer, TrainingTask
from recsys.models.task_builders import build_ranking_validator, build_training_inputs, build_validation_inputs
from recsys.models.two_stage import TwoStageRanker
from recsys.nn.masking import gather_positions, get_compaction_indices, normalize_l1, scatter_to_padded
from recsys.text.embeddings.word_vectors import fit_word_vectors


@dataclass(frozen=True)
class SentenceConsensus(ArrayState):
    stored_names: ClassVar = {"scores": "typicality"}

    scores: np.ndarray  # (sentence_count + 1,): the last row of `compute_consensus_by_fold`


@dataclass(frozen=True)
class _FoldTables:
    """Entry f of each table was fitted without the users of fold f."""

    rating_factors: Tensor  # (folds, item_count, factors)
    implicit_factors: Tensor  # (folds, item_count, implicit_factors)
    consensus_scores: np.ndarray | None  # (folds, sentence_count + 1)


class DLUR(TwoStageRanker):
    config_type = DlurConfig
    config: DlurConfig
    network: DlurNetwork
    consensus: SentenceConsensus  # only with text attention
    _fold_tables: _FoldTables  # only during `fit`

    def __init__(self, config: DlurConfig, context: RunContext) -> None:
        super().__init__(config, context)
        has_text, has_attention = config.text != "none", config.text == "attention"
        self.capabilities = Capabilities(
            modes=(RANKING,),
            input_groups=select_input_groups(ids=True, sequence=config.use_sequence, text=has_text),
            has_attention=has_attention,
        )
        self.input_limits = InputLimits(
            side_sentence_count=config.max_sentences_per_side if has_text else 0,
            sentences_per_review=config.sentences_per_review,
            history_length=config.max_sequence_length,
        )
        self.candidate_count = config.candidate_count if has_text and len(context.corpus.sentence_keys) else None
        sizes = DlurSizes(
            item_count=len(context.data.item_ids),
            vocabulary_size=len(context.corpus.vocabulary),
            time_gap_bucket_count=len(features.TIME_GAP_BOUNDS) + 1,
            cooccurrence_view_count=len(features.AGE_DECAY_RATES),
        )
        word_prior = compute_sif_weights(context) if has_attention and config.sif_weighting else None
        self.network = DlurNetwork(config, sizes, word_prior)
        self._catalogue_factors: Tensor | None = None

    @cached_property
    def cooccurrence(self) -> features.Cooccurrence:
        data = self.context.data
        tables = self.feature_cache.get_tables("links", partial(features.build_cooccurrence_tables, data))
        return features.Cooccurrence(data, tables)

    @cached_property
    def lexical_match(self) -> LexicalMatch:
        tables = self.feature_cache.get_tables("words", partial(build_word_profiles, self.context))
        return LexicalMatch(self.context, tables)

    def clear_caches(self) -> None:
        self._catalogue_factors = None

    def export_arrays(self) -> ModelArrays:
        return ModelArrays(text_states=self.consensus.to_arrays() if self.capabilities.has_attention else {})

    def import_arrays(self, arrays: ModelArrays) -> None:
        if self.capabilities.has_attention:
            self.consensus = SentenceConsensus.from_arrays(arrays.text_states)

    # Retrieval

    def _collate_fold_factors(
        self, inputs: ModelInputs, item_selection: Tensor | slice, *, out_of_fold: bool
    ) -> list[FoldFactors]:
        if not out_of_fold:
            factors = self._catalogue_factors
            if factors is None:
                factors = torch.cat([self.network.item_factors, self.network.implicit_factors], dim=1)
                self._catalogue_factors = factors
            return [FoldFactors(self.to_device(np.arange(len(inputs))), factors[item_selection])]
        tables, user_folds = self._fold_tables, get_user_folds(inputs.pairs.user_indices)
        return [
            FoldFactors(
                self.to_device(np.flatnonzero(user_folds == fold)),
                torch.cat([rating_factors[item_selection], tables.implicit_factors[fold][item_selection]], dim=1),
            )
            for fold, rating_factors in enumerate(tables.rating_factors)
        ]

    def _gather_history_factors(
        self, inputs: ModelInputs, history_items: Tensor, *, out_of_fold: bool
    ) -> tuple[Tensor, Tensor]:
        """Return the rating factors and the implicit factors of `history_items` (B, L), each (B, L, size)."""
        if not out_of_fold:
            return self.network.item_factors[history_items], self.network.implicit_factors[history_items]
        index = self.to_device(get_user_folds(inputs.pairs.user_indices))[:, None], history_items
        return self._fold_tables.rating_factors[index], self._fold_tables.implicit_factors[index]

    def _collate_cooccurrence(self, inputs: ModelInputs, item_indices: np.ndarray) -> Tensor | list[SparseCounts]:
        history_indices = np.where(inputs.sequence_mask, inputs.history_indices, PADDING_INDEX)
        if not self.cooccurrence.is_sparse(item_indices):
            return self.to_device(self.cooccurrence.compute_dense_counts(history_indices, item_indices))
        return [
            SparseCounts(tuple(map(self.to_device, counts.coords)), self.to_device(counts.data))
            for counts in self.cooccurrence.iterate_sparse_counts(history_indices)
        ]

    def _get_history_order(self, inputs: ModelInputs) -> Tensor:
        return self.to_device(get_compaction_indices(torch.from_numpy(inputs.history_indices >= 0)))

    def collate(
        self, inputs: ModelInputs, item_indices: np.ndarray | None = None, *, out_of_fold: bool = False
    ) -> DlurBatch:
        """Convert `inputs` to the network's tensors.

        Args:
            item_indices: The sorted, distinct items to score, shape (N,). By default, the whole catalogue.
            out_of_fold: Use, for each user, item factors that were fitted without that user.
        """
        data, config, history_indices = self.context.data, self.config, inputs.history_indices
        item_tensor = None if item_indices is None else self.to_device(item_indices)
        if item_indices is None:
            item_indices = np.arange(len(data.item_ids))
        history_order = self._get_history_order(inputs)

        def compact_history(values: np.ndarray) -> Tensor:
            return gather_positions(self.to_device(values), history_order)

        history_mask = compact_history(history_indices >= 0)
        history_items = compact_history(data.item_indices[history_indices])
        ratings = compact_history(data.ratings[history_indices, None] - data.mean_rating) / data.rating_unit
        rating_factors, implicit_factors = self._gather_history_factors(inputs, history_items, out_of_fold=out_of_fold)
        item_selection = slice(None) if item_tensor is None else item_tensor

        time_gap_buckets = cooccurrence = lexical_match = None
        if config.use_sequence and config.time_gaps:
            time_gap_buckets = compact_history(features.compute_time_gap_buckets(data, history_indices))
        if config.use_sequence and config.cooccurrence:
            cooccurrence = self._collate_cooccurrence(inputs, item_indices)
        if config.has_lexical_match:
            lexical_match = self.to_device(self.lexical_match.compute_features(inputs, item_indices))
        return DlurBatch(
            history_item_indices=history_items,
            history_mask=history_mask,
            history_ratings=ratings if config.use_ratings else torch.zeros_like(ratings),
            history_factors=rating_factors * history_mask[..., None],
            history_implicit_factors=implicit_factors,
            time_gap_buckets=time_gap_buckets,
            use_ids=self.to_device(inputs.use_ids[:, None]),
            use_sequence=self.to_device(inputs.use_sequence[:, None]),
            item_indices=item_tensor,
            fold_factors=self._collate_fold_factors(inputs, item_selection, out_of_fold=out_of_fold),
            popularity=self.to_device(features.compute_popularity(data, inputs.pairs, item_indices)),
            cooccurrence=cooccurrence,
            lexical_match=lexical_match,
        )

    def compute_retrieval_scores(
        self, inputs: ModelInputs, item_indices: np.ndarray | None = None, *, out_of_fold: bool = False
    ) -> Tensor:
        """Return the scores without the text factors, shape (B, N). The arguments are those of `collate`."""
        scores, _ = self.network(self.collate(inputs, item_indices, out_of_fold=out_of_fold))
        return scores

    # Re-ranking

    def _compute_attention_prior(self, item_documents: np.ndarray, target_users: np.ndarray | None = None) -> Tensor:
        """Return logits (G, N, S). They are out of fold for `target_users` (G, N), if those are given."""
        if target_users is None:
            scores = self.consensus.scores[item_documents]
        else:
            assert self._fold_tables.consensus_scores is not None
            scores = self._fold_tables.consensus_scores[get_user_folds(target_users)[..., None], item_documents]
        return self.config.consensus_prior_weight * self.to_device(scores)

    def score_documents(
        self, user_documents: np.ndarray, item_documents: np.ndarray, target_users: np.ndarray | None = None
    ) -> Tensor:
        """Return the unweighted scores of the text factors, shape (G, A, N).

        Args:
            user_documents: Sentence indices, shape (G, A, S).
            item_documents: Sentence indices, shape (G, N, S).
            target_users: For out-of-fold scores, the users whose reviews of the items are the targets, shape (G, N).
        """
        context, word_vectors, text_factors = self.context, self.network.word_vectors, self.network.text_factors
        if isinstance(text_factors, MeanTextFactors):
            user_bags = collate_word_bags(context.corpus, user_documents, context.device)
            item_bags = collate_word_bags(context.corpus, item_documents, context.device)
            return text_factors(word_vectors, user_bags, item_bags)
        assert text_factors is not None
        attention_prior = self._compute_attention_prior(item_documents, target_users)
        batch = collate_documents(context, user_documents, item_documents, attention_prior)
        if target_users is not None:  # the trainer has already limited the batch to the memory
            return text_factors(word_vectors, batch).score
        return torch.cat([match.score for _, match in text_factors.iterate_matches(word_vectors, batch)])

    def _score_candidates(self, inputs: ModelInputs, candidates: np.ndarray) -> Tensor:
        return self.score_documents(*self.build_candidate_documents(inputs, candidates))[:, 0]

    def compute_rerank_scores(self, inputs: ModelInputs, candidates: np.ndarray, retrieval_scores: Tensor) -> Tensor:
        return self.network.text_weight * self._score_candidates(inputs, candidates)

    # Single pairs, with their attention

    def _score_pairs_without_text(self, inputs: ModelInputs, *, out_of_fold: bool) -> tuple[Tensor, Tensor | None]:
        """Return each pair's retrieval score (B,), and the attention over its history (B, H)."""
        target_items = inputs.pairs.item_indices
        is_known = target_items >= 0
        # An unknown item gets the lowest score of the whole catalogue.
        item_indices = np.unique(target_items) if is_known.all() else np.arange(len(self.context.data.item_ids))
        scores, attention = self.network(self.collate(inputs, item_indices, out_of_fold=out_of_fold))
        columns = np.where(is_known, np.searchsorted(item_indices, target_items), PADDING_INDEX)
        if attention is not None:
            attention = scatter_to_padded(attention, self._get_history_order(inputs), inputs.history_indices.shape[1])
        return self.select_target_scores(scores, columns), attention

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        network = self.network
        score, history_attention = self._score_pairs_without_text(inputs, out_of_fold=out_of_fold)
        user_documents, item_documents = np.split(inputs.sentence_indices, 2, axis=1)
        if isinstance(network.text_factors, MeanTextFactors):
            score = score + network.text_weight * self.score_documents(user_documents, item_documents)[:, 0, 0]
        if not isinstance(network.text_factors, TextFactors):
            return ModelOutput(score, history_attention=history_attention)

        target_users = inputs.pairs.user_indices[:, None] if out_of_fold else None
        attention_prior = self._compute_attention_prior(item_documents, target_users)
        batch = collate_documents(self.context, user_documents, item_documents, attention_prior)
        match = network.text_factors(network.word_vectors, batch, word_gate)
        score = score + network.text_weight * match.score[:, 0, 0]
        output = build_match_output(score, match, include_word_attention=word_gate is not None)
        if self.config.has_lexical_match:
            output = self._add_lexical_attention(output, inputs, word_gate)
        return replace(output, history_attention=history_attention)

    def _add_lexical_attention(self, output: ModelOutput, inputs: ModelInputs, word_gate: Tensor | None) -> ModelOutput:
        """Treat the lexical match as a second head over the user's text: add its attention, and its gradient."""
        words = self.lexical_match.find_user_words(inputs)
        batch_indices, slots, positions = map(self.to_device, (words.batch_indices, words.slots, words.positions))
        matches = self.to_device(self.lexical_match.compute_target_matches(inputs.pairs, words))
        score, word_attention = output.score, output.word_attention
        assert output.sentence_attention is not None

        def average_heads(attention: Tensor, *index: Tensor) -> Tensor:
            lexical_head = torch.zeros_like(attention[:, USER_SIDE]).index_put(index, matches, accumulate=True)
            user_attention = normalize_l1(attention[:, USER_SIDE] + normalize_l1(lexical_head))
            return torch.stack([user_attention, attention[:, ITEM_SIDE]], dim=1)

        if word_gate is not None and word_attention is not None:
            mean_matches = self.to_device(self.lexical_match.mean_matches[words.word_indices])
            gated_sums = [
                score.new_zeros(len(score)).index_add(
                    0, batch_indices, word_gate[0, USER_SIDE, slots, positions] * term
                )
                for term in (matches, mean_matches)
            ]
            feature = self.network.signal_weights.lexical_match * self.lexical_match.compute_ratio(*gated_sums).log()
            score = score + feature - feature.detach()  # the score already has the feature's value
            word_attention = average_heads(word_attention, batch_indices, slots, positions)
        sentence_attention = average_heads(output.sentence_attention, batch_indices, slots)
        return replace(output, score=score, sentence_attention=sentence_attention, word_attention=word_attention)

    # Training

    def fit_frozen_tables(self) -> None:
        """Fill the network's buffers, and build the tables that `out_of_fold` needs."""
        config, context, network = self.config, self.context, self.network
        rating_factors, implicit_factors = training.fit_item_factors(config, context.data, context.seed)
        network.item_factors.copy_(self.to_device(rating_factors[-1]))
        network.implicit_factors.copy_(self.to_device(implicit_factors[-1]))
        if network.text_factors is not None:
            word_vectors = fit_word_vectors(
                context.corpus,
                context.data.train_indices,
                config.word_size,
                context.cache_context,
                "word2vec" if config.text == "mean" else "sent2vec",
            )
            network.word_vectors.copy_(word_vectors)
            if network.item_text_vectors.numel():
                bags = collate_word_bags(context.corpus, self.item_documents.catalogue, word_vectors.device)
                network.item_text_vectors.copy_(compute_mean_vectors(word_vectors, bags))
        fold_consensus = None
        if self.capabilities.has_attention:
            consensus_scores = compute_consensus_by_fold(context)
            fold_consensus, self.consensus = consensus_scores[:-1], SentenceConsensus(consensus_scores[-1])
        self._fold_tables = _FoldTables(
            self.to_device(rating_factors[:-1]), self.to_device(implicit_factors[:-1]), fold_consensus
        )

    def build_losses(self) -> training.DlurLosses:
        return training.DlurLosses(
            context=self.context,
            negative_count=self.config.negatives,
            score_items=partial(self.compute_retrieval_scores, out_of_fold=True),
            score_documents=self.score_documents if self.candidate_count else None,
        )

    def _tune_text_weight(self, inputs: ModelInputs) -> float:
        """Set the text weight to the best one on `inputs`, and return its NDCG@10. It is saved with the epoch."""
        text_weight, ndcg = training.select_text_weight(self, inputs, self._score_candidates)
        self.network.text_weight.fill_(text_weight)
        return ndcg

    def fit(self, trainer: Trainer) -> None:
        self.fit_frozen_tables()
        network, losses = self.network, self.build_losses()
        train_inputs, valid_inputs = build_training_inputs(self, RANKING), build_validation_inputs(self, RANKING)

        def run_task(
            name: str,
            parameters: list[nn.Parameter],
            compute_loss: Callable[..., Tensor],
            validate: Callable[[], float] | None,
            *,
            config: DlurConfig = self.config,
            has_batch_negatives: bool = True,
        ) -> None:
            task = TrainingTask(
                name=name,
                network=network,
                parameters=parameters,
                example_count=len(train_inputs),
                compute_loss=lambda batch_indices, *arguments: compute_loss(train_inputs[batch_indices], *arguments),
                validate=validate,
                metric="ndcg@10",
                config=config,
                has_batch_negatives=has_batch_negatives,
            )
            trainer.run_task(task)

        if self.config.loss == "bpr":
            validate = build_ranking_validator(valid_inputs, partial(compute_target_ranks, self))
            run_task(RANKING, list(network.parameters()), losses.compute_joint_loss, validate)
        else:
            text_parameters = [] if network.text_factors is None else list(network.text_factors.parameters())
            excluded = set(text_parameters)
            parameters = [parameter for parameter in network.parameters() if parameter not in excluded]
            validate = build_ranking_validator(valid_inputs, self.compute_retrieval_ranks)
            run_task("retrieval", parameters, losses.compute_retrieval_loss, validate, has_batch_negatives=False)
            if text_parameters and (train_inputs.sentence_indices >= 0).any():
                validate = None if valid_inputs is None else partial(self._tune_text_weight, valid_inputs)
                text_config = training.build_text_config(self.config)
                run_task("text", text_parameters, losses.compute_text_loss, validate, config=text_config)
        del self._fold_tables
