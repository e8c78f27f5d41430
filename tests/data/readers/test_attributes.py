from recsys.data.readers.attributes import get_attributes
from recsys.data.readers.reviews import read_reviews
from tests.data.readers.exports import EXPORTS, build_export


def test_attributes_include_low_cardinality_columns_and_exclude_personal_ones():
    frame, _ = build_export(EXPORTS["trustpilot business"] + "| Country=country | Verified=boolean | Version=version")
    reviews = read_reviews(frame)
    assert list(get_attributes(reviews.table)) == ["Source Of Review", "Country", "Verified", "Version"]
    assert get_attributes(reviews.table).Country.tolist() == frame.Country.tolist()
    assert {"Review Username", "Review User Email", "Company Response"} <= set(reviews.unused_columns)
