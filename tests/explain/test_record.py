import pytest

from recsys.explain.record import Explanation, GroupAttribution
from tests.explain.factories import build_explanation, build_ranking_explanation, build_sentences


@pytest.mark.parametrize(
    ("sentence_fields", "text_attribution", "expected"),
    [
        ({"effect": 0.01}, 0.01, True),
        ({"effect": -0.2}, 0.01, False),
        ({"effect": 0.01}, 0.2, False),
        ({"removed": True}, 0.01, False),
    ],
)
def test_is_text_negligible_needs_small_effects_of_an_input_sentence(sentence_fields, text_attribution, expected):
    explanation = build_explanation(
        sentences=build_sentences("A set.", **sentence_fields),
        sources=[GroupAttribution(name="base", value=4), GroupAttribution(name="text", value=text_attribution)],
    )
    assert explanation.is_text_negligible is expected


def test_has_attention_is_false_when_model_returns_none(run):
    pair = run.data.user_ids[0], run.data.item_ids[0]
    assert run.explain(*pair, model="hnner").has_attention
    assert not run.explain(*pair, model="bias").has_attention


def test_derived_properties_are_not_serialized():
    assert not {"has_attention", "is_text_negligible", "text_effects"} & build_explanation().model_dump().keys()


def test_removed_sentence_has_no_effect_when_format_1_stores_zero():
    explanation = build_ranking_explanation()
    fields = explanation.model_dump()
    fields["sentences"][-1]["effect"] = 0.0
    assert Explanation.model_validate(fields).sentences[-1].effect is None
