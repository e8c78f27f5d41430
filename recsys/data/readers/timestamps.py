"""Parsing of dates in their usual written forms to Unix seconds. A date with no time zone is taken as UTC."""

import re
import warnings

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.data.cleaning import MISSING_VALUES, convert_to_strings, validate_mostly_readable

DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d{1,2})[-/. ] ?(\d{1,2})[-/., ] ?(\d{4}|\d{2})\b(.*)$"
YEAR_AT_EITHER_END = r"\d\d-(?:0\d|1[0-2])-(?:[0-2]\d|3[01])(?:\D|$)"
# Anything else would leave the parser to guess the order, or to fill in a year of its own.
YEAR_FIRST = r"^\d{4}(?:[-/.](?:0?\d|1[0-2])(?:\D|$)|\d{4}|$)"
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
MONTH_IN_WORDS = rf"{MONTH}.*\d{{4}}|^\d\d?[- ]{MONTH}[- ]\d\d(?: |$)|^{MONTH} \d\d?, \d\d(?: |$)"
PREAMBLE = r"^(?:Reviewed .*?on |(?:Reviewed|Written|Posted|Published|Updated|Date of \w+):? (?:on )?)"
# What marks a column as dates under an unknown name. Month names in any language count, though only English is read.
_MONTH_NAME = r"[^\W\d]{3,10}\.?"
DATE_LIKE = re.compile(
    rf"(?:{PREAMBLE[1:]})?(?:[A-Za-z]+,? )?(?:(?:19|20)\d\d[-/.年][01]?\d(?![\d])|\d\d?[-/. ] ?\d\d?[-/.,] ?\d{{4}}"
    rf"|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d|\d\d?(?:\.|st|nd|rd|th)?[- ](?:de )?{_MONTH_NAME},?[- ](?:de )?\d{{4}}"
    rf"|\d\d?-{MONTH}-\d\d|{MONTH}\.? \d\d?(?:st|nd|rd|th)?,? (?:[\d:]+ [-+\w]+ )?\d{{4}}"
    r"|(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?) \d{4})(?:[-/.,T 月].{0,45})?"
)
# A Unix time from 1995 on, or 20241231.
NUMERIC_DATE = re.compile(r"(?:[89]|1\d)\d{8}(?:\d{3}){0,3}(?:\.\d+)?|20[0-4]\d[01]\d[0-3]\d")
RELATIVE_DATE = re.compile(r"(?i)(?:.{1,30} ago|(?:vor|il y a|hace|há) .{1,25}|.{1,20} fa|today|yesterday|just now)")
SPREADSHEET_DAY_RANGE = (20_000, 60_000)  # 1954 to 2064, counted from 1900
SPREADSHEET_EPOCH = 25_569
# What systems write for "no date": the start or the end of their calendar.
CALENDAR_ENDS = (-62_135_596_800, 2**31 - 1, 253_402_214_400, 253_402_300_799)  # the years 1, 2038 and 9999
VALID_TIMESTAMP_RANGE = (pd.Timestamp("1905-01-01").timestamp(), pd.Timestamp("2099-01-01").timestamp())
MIN_PEAK_ROW_COUNT = 10
MAX_UTC_OFFSET_SECONDS = 14 * 3600
_FORMAT_ADVICE = "Write dates as 2024-12-31."
_OMIT_DATES = Remedy("set_option", "columns", {"timestamp": ""}, purpose="to leave the dates out")


def read_dates(cells: pd.Series, *, keep_peak: bool, day_first: bool | None = None) -> tuple[pd.Series, pd.Series]:
    """Parse a column of dates.

    Args:
        cells: The date column, indexed by row number.
        keep_peak: Keep a New Year's Day that far more rows have than any other day. Otherwise it is a placeholder.
        day_first: Whether 01/02/2024 is in February. With None, the other dates have to determine it.

    Returns:
        Unix seconds, missing for a placeholder or "3 days ago", and a mask of the rows whose date cannot be read.
    """
    texts = convert_to_strings(cells)
    is_filled = ~texts.str.lower().isin([*MISSING_VALUES, "missing", "unknown"]) & ~texts.str.fullmatch(
        RELATIVE_DATE.pattern
    )
    seconds = _parse_dates(texts[is_filled], day_first)
    seconds = np.floor(seconds.reindex(cells.index)).astype("Int64")
    is_unreadable = is_filled & seconds.isna()
    validate_mostly_readable(texts, is_unreadable, is_filled, _FORMAT_ADVICE, _OMIT_DATES)
    seconds = seconds.mask(_is_placeholder(seconds))
    if not keep_peak:
        seconds = seconds.mask(_is_new_year_placeholder(seconds))
    return seconds, is_unreadable


def parse_dates_leniently(texts: pd.Series) -> pd.Series:
    """Return the Unix times of the values that are dates under some order of day and month."""
    return _parse_dates(texts, None, strict=False).dropna()


def _parse_dates(texts: pd.Series, day_first: bool | None, *, strict: bool = True) -> pd.Series:
    is_numeric = texts.str.fullmatch(r"-?[0-9]{1,19}(?:[.,][0-9]+)?(?:e\+[01][0-9])?")
    if is_numeric.all():
        return _parse_numeric_dates(texts)
    seconds = _parse_text_dates(texts[~is_numeric], day_first, strict=strict)
    return pd.concat([_parse_numeric_dates(texts[is_numeric]), seconds]) if is_numeric.any() else seconds


def find_peak_day(seconds: pd.Series) -> pd.Series:
    """Return the timestamps of a day that has far more than any other; empty if there is no such day."""
    days = seconds.dropna() // 86_400
    counts = days.value_counts()
    has_peak = len(counts) > 30 and counts.iloc[0] > 5 * counts.iloc[1]
    return seconds.dropna()[days == counts.index[0]] if has_peak else seconds.iloc[:0]


def _is_new_year_placeholder(seconds: pd.Series) -> np.ndarray:
    """Mask a default such as 2000-01-01: a peak day of one instant, at the start of a year in some time zone."""
    peak_seconds = find_peak_day(seconds)
    is_one_instant = len(peak_seconds) >= MIN_PEAK_ROW_COUNT and peak_seconds.nunique() == 1
    is_default = is_one_instant and pd.Timestamp(peak_seconds.iloc[0] + MAX_UTC_OFFSET_SECONDS, unit="s").is_year_start
    return seconds.index.isin(peak_seconds.index) & is_default


def _is_placeholder(seconds: pd.Series) -> pd.Series:
    is_near_epoch = seconds.abs() < 86_400
    # 0, -1 or midnight in some time zone. Other small numbers count the rows, and do give an order.
    is_code = ((seconds[is_near_epoch] % 1800 == 0) | (seconds[is_near_epoch] == -1)).all()
    return (~seconds.between(*VALID_TIMESTAMP_RANGE) | (is_near_epoch & is_code)).fillna(False)


def _parse_numeric_dates(texts: pd.Series) -> pd.Series:
    is_code = texts.isin(["0", "-1", "00000000", "99991231", "18991230"])
    if texts[~is_code].str.fullmatch(r"(?:19|20)\d\d(?:[01]\d[0-3]\d(?:\d{6})?)?").all():  # 2024, 20241231
        return _parse_text_dates(texts.mask(is_code, "1970-01-01"))
    numbers = texts.str.replace(",", ".").astype("float64")
    numbers = numbers.mask(numbers.isin(CALENDAR_ENDS), 0)  # or some would pass for milliseconds
    positive_numbers = numbers[numbers > 0]
    if (
        SPREADSHEET_DAY_RANGE[0] < positive_numbers.median() < SPREADSHEET_DAY_RANGE[1]
        and positive_numbers.min() > 10_000
    ):
        numbers = numbers.mask(numbers.between(1, 1e6), ((numbers - SPREADSHEET_EPOCH) * 86_400).round())
    for _ in ("milli", "micro", "nano"):
        numbers = numbers.mask(numbers.abs() >= 1e10, numbers / 1000)
    return numbers


def _parse_text_dates(texts: pd.Series, day_first: bool | None = None, *, strict: bool = True) -> pd.Series:
    distinct_texts = texts.drop_duplicates()
    dates = distinct_texts.str.replace(PREAMBLE, "", regex=True)
    dates = dates.str.replace(r"^(\d{4})年(\d\d?)月(\d\d?)日", r"\1-\2-\3", regex=True)
    dates = _rewrite_year_first(dates, day_first, strict=strict)
    dates = dates[dates.str.contains(f"{YEAR_FIRST}|{MONTH_IN_WORDS}") & (dates.str.len() < 80)]
    seconds = pd.Series(np.nan, index=distinct_texts.index)
    for date_format in ("ISO8601", None, "mixed"):  # fastest first; None infers the format of the first date
        if dates.empty:
            break
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(dates, format=date_format, utc=True, errors="coerce").dropna()
        seconds.loc[parsed.index] = parsed.dt.as_unit("s").astype("int64")
        dates = dates.drop(parsed.index)
    return texts.map(seconds.set_axis(distinct_texts)).astype("float64")


def _resolve_day_first(dates: pd.Series, components: pd.DataFrame, day_first: bool | None, *, strict: bool) -> bool:
    """Infer `day_first` from the dates, or check it against them.

    Args:
        dates: The dates that match DAY_AND_MONTH.
        components: The groups of those matches.
        day_first: The user's choice, if any.
        strict: If True, an order that the dates do not determine is an error.
    """
    first, second = components[0].astype(int), components[1].astype(int)
    is_day_first = first.between(13, 31) & (second <= 12)
    is_month_first = second.between(13, 31) & (first <= 12)
    if day_first is not None:
        is_supporting, is_contradicting = (
            (is_day_first, is_month_first) if day_first else (is_month_first, is_day_first)
        )
        if is_contradicting.any() and not is_supporting.any():
            row_number = is_contradicting.idxmax()
            raise UserError(
                f"Row {row_number:,} has the date '{dates[row_number]}', which contradicts the chosen order, "
                f"{'day' if day_first else 'month'} first.",
                remedy=Remedy("set_option", "day_first", not day_first),
            )
        return day_first
    if strict and dates.str.match(YEAR_AT_EITHER_END).all():
        raise UserError(
            f"Row {dates.index[0]:,} has the date '{dates.iloc[0]}', whose year could come first or last. "
            f"{_FORMAT_ADVICE}",
            remedy=Remedy("set_option", "day_first", purpose="If the year comes last", alternative=_OMIT_DATES),
        )
    ambiguous = dates[(first != second) & (first <= 12) & (second <= 12)]
    if strict and is_day_first.any() == is_month_first.any() and len(ambiguous):
        raise UserError(
            f"Row {ambiguous.index[0]:,} has the date '{ambiguous.iloc[0]}', and the other dates do not settle "
            "whether the day or the month comes first.",
            remedy=Remedy("set_option", "day_first", purpose="To say which"),
        )
    return bool(is_day_first.any())


def _rewrite_year_first(dates: pd.Series, day_first: bool | None, *, strict: bool) -> pd.Series:
    """Rewrite 31/12/2024 and 12/31/2024 as 2024-12-31, and leave other dates unchanged."""
    components = dates[dates.str.match(DAY_AND_MONTH)].str.extract(DAY_AND_MONTH).dropna()  # `match` is faster
    if components.empty:
        return dates
    day_first = _resolve_day_first(dates[components.index], components, day_first, strict=strict)
    first, second, year, suffix = (components[index] for index in range(4))
    is_swapped = (first.astype(int) > 12) | (day_first & (second.astype(int) <= 12))
    month, day = first.mask(is_swapped, second), second.mask(is_swapped, first)
    year = year.str.replace(r"^([7-9]\d)$", r"19\1", regex=True).str.replace(r"^(\d\d)$", r"20\1", regex=True)
    rewritten = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + suffix
    return rewritten.reindex(dates.index).fillna(dates)
