import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recsys
from recsys import export
from recsys.explain.anonymization import MASK_CHARACTER, anonymize
from tests.export.readers import read_raw_text

USER_IDS = ["jane.doe84@example.com", "Mike R2", "Dr. Ann T. Lee", "José", "张三", "x_99", "731904", "🌸rose🌸"]


def build_reviews(*user_ids, text=""):
    return pd.DataFrame({"user_id": user_ids, "text": text}, dtype=str)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask jane.doe84@example.com.", "Ask ••••••••••••••••••••••."),
        ("Ask JANE.DOE84 first", "Ask •••••••••• first"),
        ("like mike\nr2 said", "like ••••••• said"),
        ("see ticket_x_99_b", "see ticket_••••_b"),
        ("thanksJose!", "thanks••••!"),
        ("谢谢张三的评论", "谢谢••的评论"),
        ("no.731904x", "no.••••••x"),
        ("Mike R23 and Josefa paid 7319045", "Mike R23 and Josefa paid 7319045"),
    ],
)
def test_anonymize_masks_whole_ids_of_any_shape(text, expected):
    assert anonymize(text, build_reviews(*USER_IDS)) == expected


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    user_id=st.text(
        st.characters(categories=["Lu", "Ll", "Lo", "Nd", "Po", "Pd", "Pc", "Zs"]), min_size=6, max_size=20
    ),
    separator=st.sampled_from([" ", "_", "\n", "(", "/", "."]),
)
def test_anonymize_removes_any_id_and_keeps_offsets(user_id, separator):
    user_id += "42qz"
    text = f"Seen{separator}{user_id}{separator}today"
    masked = anonymize(text, build_reviews(user_id))
    assert "42qz" not in masked
    assert len(masked) == len(text)
    assert (masked[:4], masked[-5:]) == ("Seen", "today")


def test_anonymize_keeps_counts_and_common_words_unless_labelled():
    reviews = build_reviews("40", "Great", "Mike", *(f"u{index}" for index in range(10)), text="A great kit, Mike.")
    masked = anonymize("Great kit, 40 dollars. Mike agrees with user 40 and @great.", reviews)
    assert masked == "Great kit, 40 dollars. •••• agrees with user •• and @•••••."


@pytest.mark.parametrize("template", ["user_{}", "by_user{}", "user_id={}", "userId: {}", "Customer #{}"])
def test_anonymize_masks_short_number_after_any_label(template):
    assert anonymize(template.format(40), build_reviews("40")) == template.format("••")


def test_anonymize_keeps_an_item_number_that_equals_a_user_id(run):
    explanation = run.explain("123456", "123456")
    anonymized = anonymize(explanation, run.data.reviews)
    assert (anonymized.user_id, anonymized.item_id, anonymized.title) == ("hidden", "123456", "123456")
    assert anonymize(anonymized, run.data.reviews) == anonymized


@pytest.fixture(scope="module")
def named_run(train, sample, tmp_path_factory):
    """Its first users have `USER_IDS`. Reviews, titles, the file's name and the run's name mention them."""
    directory = tmp_path_factory.mktemp("named")
    names = dict(zip(sample.reviews.user_id.unique(), USER_IDS, strict=False))
    reviews = sample.reviews.assign(user_id=sample.reviews.user_id.replace(names))
    reviews["text"] = [f"As {USER_IDS[index % len(USER_IDS)]} said. {text}" for index, text in enumerate(reviews.text)]
    reviews.to_csv(directory / "about-731904.csv", index=False)
    items = sample.items.assign(title=sample.items.title + " for Mike R2")
    run = train(directory / "case-731904", directory / "about-731904.csv", items=items, models="bias,hnner")
    run.rename_topic(1, "Fans of José")
    return recsys.load(run.path)


def test_exports_contain_no_user_id_when_users_are_hidden(named_run, tmp_path):
    review = named_run.data.reviews.iloc[-1]
    explanation = named_run.explain(review.user_id, review.item_id, text=" and ".join(USER_IDS) + " love it.")
    named_run.save_case(explanation, "Compare case_" + ", case_".join([*USER_IDS, review.user_id]))
    writers = {
        "explanation": lambda path: named_run.export(explanation, path, hide_users=True),
        "findings": lambda path: named_run.export(named_run.findings(review.item_id), path, hide_users=True),
        "cases": lambda path: named_run.export_cases(path, hide_users=True),
        "report": lambda path: named_run.report(path, hide_users=True),
    }
    fragments = ["jane.doe84", "mike r2", "ann t", "t. lee", "josé", "张三", "x_99", "731904", "🌸rose", review.user_id]
    for name, write in writers.items():
        for suffix in ("html", "docx") if name == "report" else export.FORMATS:
            write(path := tmp_path / f"{name}.{suffix}")
            content = read_raw_text(path.read_bytes()).casefold()
            assert [fragment for fragment in fragments if fragment in content] == [], path.name
            if suffix != "tex":
                assert MASK_CHARACTER in content, path.name
