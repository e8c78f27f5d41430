"""Read further files for a trained run, with its column mapping and its spelling of ids."""

from dataclasses import replace
from typing import Any

import pandas as pd

from recsys.data.cleaning import match_ids
from recsys.data.readers.dispatch import TableSource
from recsys.data.readers.reviews import ReviewTable, read_pairs, read_reviews
from recsys.runs.loaded_run import LoadedRun


def _get_reader_defaults(run: LoadedRun) -> dict[str, Any]:
    """Return the reader arguments under which a file like the run's training file needs no option."""
    item_id = run.data.item_ids[0] if run.data.has_one_item else None
    return {"default_columns": run.manifest.columns, "default_item": item_id}


def _match_run_ids(run: LoadedRun, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(
        user_id=match_ids(table.user_id, run.data.user_ids), item_id=match_ids(table.item_id, run.data.item_ids)
    )


def read_run_pairs(run: LoadedRun, source: TableSource, **options: Any) -> pd.DataFrame:
    """Return `read_pairs(source, **options)`, with the ids spelled as in `run`."""
    return _match_run_ids(run, read_pairs(source, **options, **_get_reader_defaults(run)))


def read_run_reviews(run: LoadedRun, source: TableSource, **options: Any) -> ReviewTable:
    """Return `read_reviews(source, **options)`, with the ids and the meaning of a 0 rating as in `run`."""
    is_zero_a_rating = run.data.scale == (0, 1) or (run.data.ratings == 0).any()
    reviews = read_reviews(
        source, zero="rating" if is_zero_a_rating else "unrated", **options, **_get_reader_defaults(run)
    )
    return replace(reviews, table=_match_run_ids(run, reviews.table))
