import pandas as pd
import pytest

from recsys.core.errors import Remedy, UserError
from recsys.data.readers.reviews import read_reviews
from tests.data.helpers import read_columns

JAN_15, FEB_1 = 1705276800, 1706745600


@pytest.mark.parametrize(
    "cells",
    [
        [JAN_15 * 1000 + 999, FEB_1 * 1000],
        [JAN_15 * 10**9, FEB_1 * 10**9],
        [float(JAN_15), float(FEB_1)],
        [45306, 45323],
        [20240115, 20240201],
        ["2024-01-15", "2024-02-01T01:00:00+01:00"],
        ["15/01/2024", "01/02/2024"],
        ["15.1.24", "1.2.24 00:00"],
        ["1/15/2024 12:00 AM", "2/1/2024 12:00 AM"],
        ["01 15, 2024", "02 1, 2024"],
        ["January 15, 2024", "1-Feb-24"],
        ["Mon, 15 Jan 2024 00:00:00 GMT", "Reviewed in Gabon on February 1, 2024"],
        pd.to_datetime(["2024-01-15", "2024-02-01"]),
    ],
)
def test_dates_are_parsed_in_every_format(cells):
    assert read_columns(date=cells).table["timestamp"].tolist() == [JAN_15, FEB_1]


@pytest.mark.parametrize(
    "cells",
    [
        [JAN_15, 0, -1, -3600, 253402300799],
        ["2024-01-15", "1970-01-01", "1900-01-01", "0001-01-01", "9999-12-31", "0000-00-00 00:00:00"],
        [20240115, 0, 99991231],
        [45306, 0],
    ],
)
def test_row_is_kept_without_date_when_date_is_placeholder(cells):
    assert read_columns(date=cells).table["timestamp"].tolist() == [JAN_15] + [pd.NA] * (len(cells) - 1)


@pytest.mark.parametrize(
    ("peak_date", "other_columns", "dated_count"),
    [
        ("2000-01-01", {}, 40),
        ("1999-12-31 23:00", {}, 40),
        ("2000-03-07", {}, 52),
        ("2000-01-01", {"split": "train"}, 52),
    ],
)
def test_new_year_peak_is_placeholder_unless_file_has_split(peak_date, other_columns, dated_count):
    dates = [*pd.date_range("2020-01-01", periods=40), *[pd.Timestamp(peak_date)] * 12]
    assert read_columns(date=dates, **other_columns).table["timestamp"].notna().tolist() == [True] * dated_count + [
        False
    ] * (52 - dated_count)


def test_counter_and_old_date_are_not_placeholders():
    assert read_columns(time=[0, 1, 2]).table["timestamp"].tolist() == [0, 1, 2]
    assert read_columns(date=["1969-12-01"]).table["timestamp"].tolist() == [-31 * 86_400]


def test_missing_date_is_kept_and_unreadable_date_is_dropped():
    reviews = read_columns(date=["2024-01-15"] * 3 + ["", "2024-13-01", "March 3", "10:00 01/02/2024"])
    assert reviews.table["timestamp"].tolist() == [JAN_15] * 3 + [pd.NA]
    assert reviews.dropped_counts == {"date cannot be read": 3}


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["03/03/2024", "01/02/2024"], "Row 2 has the date '01/02/2024'"),
        (["13/01/2024", "01/13/2024", "01/02/2024"], "day or the month"),
        (["24-01-15", "23-12-02"], "'24-01-15', whose year could come first or last"),
    ],
)
def test_remedy_sets_day_first_when_order_is_ambiguous(dates, message):
    with pytest.raises(UserError, match=message) as error:
        read_columns(date=dates)
    assert (error.value.remedy.option, error.value.remedy.value) == ("day_first", None)


def test_two_digit_year_is_parsed_when_it_cannot_come_first():
    assert read_columns(date=["01-15-24", "12-02-23"]).table.timestamp[0] == JAN_15


@pytest.mark.parametrize(("date", "day_first"), [("01/31/2024", True), ("31/01/2024", False)])
def test_remedy_reverses_day_first_when_date_contradicts_it(date, day_first):
    frame = pd.DataFrame({"rating": 5, "date": ["01/02/2024", date]})
    with pytest.raises(UserError, match=f"Row 2 has the date '{date}', which contradicts") as error:
        read_reviews(frame, day_first=day_first)
    assert error.value.remedy == Remedy("set_option", "day_first", not day_first)


def test_remedy_omits_dates_when_most_are_unreadable():
    with pytest.raises(UserError, match="Row 1 has 'last week'") as error:
        read_columns(date=["last week"])
    assert (error.value.remedy.option, error.value.remedy.value) == ("columns", {"timestamp": ""})
