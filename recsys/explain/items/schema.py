"""The ItemAnalysis record, which the Items page and every export render. JSON exports store all fields by name."""

from typing import Literal

from recsys.explain.items.search import Query
from recsys.explain.record import Provenance, Record
from recsys.explain.selection import select_distinct_sentences

Direction = Literal["lifts", "sinks"]


class SentenceAttribution(Record):
    """One sentence of one review, with its effect."""

    review_id: str | None  # None where users are hidden
    user_id: str
    rating: float
    date: str | None  # as 2024-05-31
    start: int
    end: int
    text: str
    effect: float  # the review's predicted rating, minus that without this sentence
    direction: Direction | None  # None if the effect is negligible, or small relative to its review's largest


class Theme(Record):
    """A cluster of similar sentences whose effects have the same sign."""

    name: str
    direction: Direction
    reviews: int  # the number of sampled reviews that mention it
    effect: float  # the sum of its sentences' effects, divided by the number of sampled reviews
    mean_rating: float  # of the reviews that mention it
    sentences: list[int]  # indices into `ItemAnalysis.sentences`, most representative first


class Period(Record):
    name: str
    reviews: int
    mean_rating: float | None
    read: int  # the number of sampled reviews
    mentions: list[int]  # for each of `ItemAnalysis.themes`, the number of sampled reviews that mention it


class ItemAnalysis(Record):
    model: str
    item_id: str
    title: str
    reviews: int
    read: int  # the number of sampled reviews, whose sentence effects were computed
    mean_rating: float
    scale: tuple[float, float]
    large_effect: float
    themes: list[Theme]  # those that sink first; in each direction the strongest first
    sentences: list[SentenceAttribution]  # of the sampled reviews: the latest review first, then in reading order
    trend: list[Period]  # the earliest first; empty without dates
    notices: list[str]
    provenance: Provenance

    @property
    def large_theme_effect(self) -> float:
        """The `Theme.effect` of a large effect in every fifth review. It is the minimum axis range of theme bars."""
        return self.large_effect / 5

    def list_themes(self, direction: Direction) -> list[Theme]:
        return [theme for theme in self.themes if theme.direction == direction]

    def list_unthemed_indices(self, direction: Direction) -> list[int]:
        """Return the indices of the sentences of `direction` that are in no theme, largest effect first."""
        themed_indices = {index for theme in self.themes for index in theme.sentences}
        return [index for index in self.rank_sentences(direction) if index not in themed_indices]

    def search(self, query: str) -> list[int]:
        """Return the indices of the sentences that match every term of `query` (see `Query`), largest effect first."""
        parsed_query = Query(query)
        return [index for index in self.rank_sentences() if parsed_query.matches(self.sentences[index].text)]

    def select_distinct_quotes(self, indices: list[int], max_count: int) -> list[int]:
        """Return the first `max_count` of the sentence `indices` whose texts are distinct, ignoring case."""
        return select_distinct_sentences(indices, lambda index: self.sentences[index].text.casefold(), max_count)

    def rank_sentences(self, direction: Direction | None = None) -> list[int]:
        """Return the indices of the sentences of `direction`, or of all for None, by descending absolute effect."""
        indices = [index for index, sentence in enumerate(self.sentences) if direction in (None, sentence.direction)]
        return sorted(indices, key=lambda index: -abs(self.sentences[index].effect))
