"""Synthetic reviews with planted tastes, faults, decisive sentences and sequences.

`python -m recsys.data.synthetic sample_data` rewrites the shipped sample. The wording and the catalogue are in
`synthetic_phrases.toml`.
"""

import argparse
import math
import re
import tomllib
from dataclasses import KW_ONLY, dataclass
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

SECONDS_PER_DAY = 86_400
START_TIMESTAMP = 1_672_531_200  # 1 January 2023
DURATION_SECONDS = 3 * 365 * SECONDS_PER_DAY

# Factors on the probability that a user picks an item.
FAVORITE_CATEGORY_FACTOR = 25.0
MATCHING_TASTE_FACTOR = 16.0
OPPOSITE_TASTE_FACTOR = 0.3
SUCCESSOR_FACTOR = 5.0

TomlTable = dict[str, Any]

_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_SLOT = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Sample:
    reviews: pd.DataFrame
    items: pd.DataFrame
    planted: pd.DataFrame  # the ground-truth explanation of each review, row for row


@dataclass(frozen=True, kw_only=True)
class _Item:
    item_id: str
    title: str
    brand: str
    category: str
    product: TomlTable
    qualities: list[str]
    fault: str
    fault_start_timestamp: int
    has_strength: bool
    popularity: float
    bias: float


@dataclass(frozen=True, kw_only=True)
class _User:
    user_id: str
    categories: list[str]
    taste: str
    opposite_taste: str
    bias: float

    def compute_affinity(self, item: _Item) -> int:
        """Return 1 if `item` has the user's preferred quality, -1 if it has the opposite, and otherwise 0."""
        return (self.taste in item.qualities) - (self.opposite_taste in item.qualities)


@dataclass(frozen=True)
class _Review:
    rating: int
    text: str
    _: KW_ONLY
    fault: str = ""
    decisive: str = ""
    direction: int = 0


def generate_sample(*, user_count: int = 500, seed: int = 0) -> Sample:
    """Generate about eight reviews for each of `user_count` users, of `max(60, user_count * 2 // 5)` items."""
    if user_count < 1:
        raise ValueError(f"user_count must be at least 1, got {user_count}")
    rng = Random(seed)
    phrases = tomllib.loads(files("recsys.data").joinpath("synthetic_phrases.toml").read_text(encoding="utf-8"))
    items = _generate_items(rng, phrases, max(60, user_count * 2 // 5))
    rows = []
    for user_number in range(1, user_count + 1):
        user = _generate_user(rng, phrases, user_number)
        review_count = rng.randint(1, 2) if user_number % 50 == 0 else min(20, 5 + int(rng.expovariate(1 / 3.7)))
        first_timestamp = START_TIMESTAMP + rng.randrange(DURATION_SECONDS * 2 // 3)
        timestamps = sorted(rng.sample(range(first_timestamp, START_TIMESTAMP + DURATION_SECONDS), review_count))
        user_texts: set[str] = set()
        for item, timestamp in zip(_sample_purchases(rng, user, items, review_count), timestamps, strict=True):
            generator = _ReviewGenerator(rng, phrases, user, item)
            review = generator.generate_review(timestamp)
            while review.text in user_texts:
                review = generator.generate_review(timestamp)
            if review.text:
                user_texts.add(review.text)
            rows.append({**vars(user), **vars(item), **vars(review), "timestamp": timestamp})
    table = pd.DataFrame(rows).assign(synthetic=True)
    return Sample(
        reviews=table[["user_id", "item_id", "rating", "text", "timestamp", "synthetic"]],
        items=pd.DataFrame(map(vars, items))[["item_id", "title", "brand", "category"]],
        planted=table[["user_id", "item_id", "taste", "fault", "decisive", "direction"]],
    )


def write_sample(sample: Sample, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    tables = {**vars(sample), "reviews": sample.reviews.assign(synthetic="true")}
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False, lineterminator="\n")


def _generate_items(rng: Random, phrases: TomlTable, item_count: int) -> list[_Item]:
    products = [(name, product) for name, category in phrases["categories"].items() for product in category["products"]]
    items = []
    titles: set[str] = set()
    for index in range(item_count):
        category, product = products[index % len(products)]
        brand = rng.choice(phrases["categories"][category]["brands"])
        series_name = f"{brand} {rng.choice(phrases['series'])}"
        product_name = rng.choice(product["titles"])
        title, version = f"{series_name} {product_name}", 1
        while title in titles:
            version += 1
            title = f"{series_name} {version} {product_name}"
        titles.add(title)
        first_quality = rng.choice(list(phrases["qualities"]))
        second_quality = rng.choice(
            [
                key
                for key, quality in phrases["qualities"].items()
                if first_quality not in (key, quality.get("opposite"))
            ]
        )
        has_fault = rng.random() < 0.27
        fault = rng.choice(list(product["faults"])) if has_fault else ""
        fault_delay = int(DURATION_SECONDS * rng.uniform(0.5, 0.75)) if rng.random() < 0.35 else 0
        items.append(
            _Item(
                item_id=f"item-{index + 1:04d}",
                title=title,
                brand=brand,
                category=category,
                product=product,
                qualities=[first_quality, second_quality],
                fault=fault,
                fault_start_timestamp=START_TIMESTAMP + fault_delay,
                has_strength=not has_fault and rng.random() < 0.35,
                popularity=0.12 if index % 29 == 28 else rng.lognormvariate(0, 0.4),
                bias=rng.gauss(0, 0.3),
            )
        )
    return items


def _generate_user(rng: Random, phrases: TomlTable, user_number: int) -> _User:
    taste = rng.choice(list(phrases["qualities"]))
    return _User(
        user_id=f"user-{user_number:04d}",
        categories=rng.sample(list(phrases["categories"]), rng.choice([1, 2, 2])),
        taste=taste,
        opposite_taste=phrases["qualities"][taste].get("opposite", ""),
        bias=rng.gauss(0, 0.35),
    )


def _sample_purchases(rng: Random, user: _User, items: list[_Item], count: int) -> list[_Item]:
    purchases: list[_Item] = []
    weights = [
        item.popularity
        * (FAVORITE_CATEGORY_FACTOR if item.category in user.categories else 1)
        * {1: MATCHING_TASTE_FACTOR, 0: 1, -1: OPPOSITE_TASTE_FACTOR}[user.compute_affinity(item)]
        for item in items
    ]
    for _ in range(count):
        previous_product = purchases[-1].product if purchases else {}
        # Hardly anyone buys the same product type twice in a row.
        factors = {previous_product.get("then"): SUCCESSOR_FACTOR, previous_product.get("noun"): 0.2}
        adjusted_weights = [
            weight * factors.get(item.product["noun"], 1) for weight, item in zip(weights, items, strict=True)
        ]
        [index] = rng.choices(range(len(items)), adjusted_weights)
        weights[index] = 0
        purchases.append(items[index])
    return purchases


def _round_rating(score: float, low: int = 1, high: int = 5) -> int:
    return max(low, min(high, round(score)))


class _ReviewGenerator:
    """Generates reviews by one user of one item."""

    def __init__(self, rng: Random, phrases: TomlTable, user: _User, item: _Item) -> None:
        self.rng, self.phrases, self.user, self.item = rng, phrases, user, item
        self.category = phrases["categories"][item.category]
        self.slots = {
            **phrases["slots"],
            "noun": [item.product["noun"]],
            "part": item.product["parts"],
            "setting": [rng.choice(self.category["settings"])],  # one, so that the review tells one story
        }
        self.rating_offset = user.bias + item.bias + 0.55 * user.compute_affinity(item)

    def generate_review(self, timestamp: int) -> _Review:
        rng, item, general = self.rng, self.item, self.phrases["general"]
        if rng.random() < 0.01:
            return _Review(_round_rating(4 + self.rating_offset + rng.gauss(0, 0.7)), "")
        if item.fault and timestamp >= item.fault_start_timestamp and rng.random() < 0.55:
            return self._generate_decisive_review(item.product["faults"][item.fault], -1, item.fault)
        if item.has_strength and rng.random() < 0.45:
            return self._generate_decisive_review(item.product["strength"], +1)
        if rng.random() < 0.03:
            return self._generate_decisive_review(general["mishap"], -1)
        if rng.random() < 0.09:
            return self._generate_decisive_review(general["delight"], +1)
        return self._generate_neutral_review() if rng.random() < 0.1 else self._generate_mixed_review()

    def _generate_neutral_review(self) -> _Review:
        """Generate only neutral sentences, from which a model learns the rating without a decisive sentence."""
        sentences = self._generate_background(self.rng.randint(2, 5), has_praise=False)
        return _Review(_round_rating(3 + 0.5 * self.rating_offset + self.rng.gauss(0, 0.3), 2, 4), " ".join(sentences))

    def _generate_decisive_review(self, clauses: list[str], direction: int, fault: str = "") -> _Review:
        """Generate one sentence that determines the rating, among neutral ones. `direction` is 1 or -1."""
        decisive = self._generate_sentence(self.phrases["frames"]["delight" if direction > 0 else "fault"], clauses)
        sentences = self._generate_background(self.rng.choice([1, 2, 3, 3, 4, 4, 4, 5, 5]), has_praise=False)
        sentences.insert(self.rng.randint(0, len(sentences)), decisive)
        rating = 5 if direction > 0 else _round_rating(1.1 + 0.5 * self.rating_offset + self.rng.gauss(0, 0.4), high=2)
        return _Review(rating, " ".join(sentences), fault=fault, decisive=decisive, direction=direction)

    def _generate_mixed_review(self) -> _Review:
        """Generate mild praise and complaints, whose balance determines the rating."""
        rng = self.rng
        sentiment = self.rating_offset + rng.gauss(0.2, 0.8)
        has_praise = self.user.compute_affinity(self.item) > 0 and sentiment > 0
        sentences = self._generate_background(rng.choice([1, 2, 2, 3, 3, 3]), has_praise=has_praise)
        aspects = rng.sample(self.item.product["aspects"] + rng.sample(self.phrases["general"]["aspects"], 2), 3)
        polarities = [rng.random() < 1 / (1 + math.exp(-2 * sentiment)) for _ in range(rng.choice([1, 1, 2, 2, 3]))]
        polarities.sort(reverse=True)
        # Sampling the frames keeps one review from using the same turn of phrase twice.
        frames = {polarity: rng.sample(self.phrases["frames"][polarity], 3) for polarity in ("good", "bad")}
        for (good, bad), is_positive in zip(aspects, polarities, strict=False):
            polarity, clause = ("good", good) if is_positive else ("bad", bad)
            sentences.append(self._generate_sentence([frames[polarity].pop()], [clause]))
        balance = 0.5 * sum(polarities) - 0.6 * polarities.count(False) + (0.4 if has_praise else 0.0)
        score = 3.55 + balance + 0.5 * self.rating_offset + rng.gauss(0, 0.25)
        rating = _round_rating(score, low=3 if all(polarities) else 1, high=5 if any(polarities) else 4)
        if rng.random() < 0.5:
            sentences.append(self._generate_sentence(self.phrases["sentences"][f"closing_{rating}"]))
        return _Review(rating, " ".join(sentences))

    def _generate_background(self, count: int, *, has_praise: bool) -> list[str]:
        """Generate `count` sentences on the purchase, its use, the user's taste and the item's qualities."""
        rng, user, qualities = self.rng, self.user, self.phrases["qualities"]
        relevant_qualities = [
            quality for quality in self.item.qualities if quality in (user.taste, user.opposite_taste)
        ]
        quality = qualities[rng.choice(relevant_qualities or self.item.qualities)]
        topics = [
            (self.phrases["sentences"]["opening"], 2.0),
            (self.category["habits"], 1.2),
            ([self.item.product["usage"]], 1.0),
            (quality["likes" if has_praise else "has"], math.inf if has_praise else 2.5),
        ]
        if user.compute_affinity(self.item) >= 0:  # "I only buy plain things" would contradict a colourful purchase
            topics.insert(-1, (qualities[user.taste]["wants"], 1.5 if relevant_qualities else 0.6))
        # An exponential race draws by weight without replacement.
        order = sorted(range(len(topics)), key=lambda index: rng.expovariate(topics[index][1]))
        return [self._generate_sentence(topics[index][0]) for index in sorted(order[:count])]

    def _generate_sentence(self, templates: list[str], clauses: list[str] | None = None) -> str:
        """Sample one of `templates`, and expand its {slots} and [alternatives]."""
        slots = {**self.slots, "clause": clauses or []}
        text = self.rng.choice(templates)
        while "{" in text or "[" in text:
            text = _SLOT.sub(lambda match: self.rng.choice(slots[match[1]]), text)
            text = _CHOICE.sub(lambda match: self.rng.choice(match[1].split("|")), text)
        return text[0].upper() + text[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the synthetic sample as three CSV files.")
    parser.add_argument("directory", type=Path)
    write_sample(generate_sample(), parser.parse_args().directory)


if __name__ == "__main__":
    main()
