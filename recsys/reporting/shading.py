"""The color intensity of each sentence and word, in the dashboard and in every export.

Effects use a fixed scale, and attention is faded when the text has little effect on the score, so that noise is never
drawn like a strong attribution.
"""

from collections.abc import Sequence
from typing import Literal

from recsys.core.colors import ATTENTION, Shade, get_effect_shade
from recsys.explain.record import Explanation, Sentence

Measure = Literal["attention", "effect"]
MIN_ATTENTION_STRENGTH = 0.3  # the strength of the highest attention when the text has no effect
WORD_EFFECT_SCALE = 0.25  # a word gets the full color at this fraction of `Explanation.large_effect`


def compute_attention_ceiling(weights: Sequence[float]) -> float:
    """Return the weight that gets the full color. It is at least 2.5 means, so that uniform attention stays pale."""
    min_ceiling = min(1.0, 2.5 * sum(weights) / max(1, len(weights)))
    return max([*weights, min_ceiling]) or 1.0


class Shading:
    """The shades of one explanation under one measure."""

    def __init__(self, explanation: Explanation, measure: Measure) -> None:
        self.measure = measure
        self._large_effect = explanation.large_effect
        relative_effects = [abs(effect) / self._large_effect for effect in explanation.text_effects]
        self._max_strength = min(1.0, max([MIN_ATTENTION_STRENGTH, *relative_effects]))
        weights = [sentence.attention for sentence in explanation.sentences if sentence.attention is not None]
        self._attention_ceiling = compute_attention_ceiling(weights)

    def get_sentence_shade(self, sentence: Sentence) -> Shade:
        """Return the shade of the whole `sentence`."""
        if self.measure == "effect":
            return get_effect_shade(sentence.effect or 0.0, self._large_effect)
        return Shade(ATTENTION, self._max_strength * (sentence.attention or 0.0) / self._attention_ceiling)

    def get_word_shades(self, sentence: Sentence) -> list[Shade]:
        """Return the shade of each of `sentence.words`."""
        if self.measure == "effect":
            large_word_effect = WORD_EFFECT_SCALE * self._large_effect
            return [get_effect_shade(word.effect or 0.0, large_word_effect) for word in sentence.words]
        weights = [word.attention or 0.0 for word in sentence.words]
        ceiling = compute_attention_ceiling(weights)
        max_strength = (self._max_strength + self.get_sentence_shade(sentence).strength) / 2
        return [Shade(ATTENTION, max_strength * weight / ceiling) for weight in weights]
