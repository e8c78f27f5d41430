"""Selection of the sentences to quote."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

Candidate = TypeVar("Candidate")


def select_distinct_sentences(
    candidates: Iterable[Candidate], get_text: Callable[[Candidate], str], max_count: int
) -> list[Candidate]:
    """Return the first `max_count` of the ranked `candidates`, skipping each whose text has occurred before."""
    first_by_text: dict[str, Candidate] = {}
    for candidate in candidates:
        first_by_text.setdefault(get_text(candidate), candidate)
    return list(islice(first_by_text.values(), max_count))
