"""Add item titles to a trained run. No model depends on the `items` stage, so only that stage is replaced."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from recsys.core.errors import Remedy, UserError
from recsys.data.dataset import Dataset
from recsys.data.readers.dispatch import TableSource
from recsys.data.readers.items import merge_items, read_items
from recsys.runs.manifest import read_manifest, write_manifest
from recsys.runs.stages import lock_run, verify_stage, write_stage
from recsys.training.manifest_diff import compute_items_key


@dataclass(frozen=True)
class TitleCounts:
    changed_count: int  # items whose title is new or different
    titled_count: int  # items that have a title afterwards
    item_count: int


def add_titles(run_directory: Path, source: TableSource, columns: Mapping[str, str] | None = None) -> TitleCounts:
    """Merge the items in `source` into the run. Every item and field that `source` leaves empty keeps its value.

    Args:
        run_directory: The run's directory.
        source: A path or a DataFrame, as for the `items` of `recsys.train`.
        columns: Field to column name, as for its `item_columns`.
    """
    read_manifest(run_directory)  # `lock_run` would create the directory of a deleted run
    with lock_run(run_directory):
        manifest = read_manifest(run_directory)
        old_directory = verify_stage(run_directory, manifest, "items")
        data = Dataset.load(verify_stage(run_directory, manifest, "data"), old_directory, manifest.scale)
        items = read_items(source, columns, data.item_ids.tolist())
        if not items.item_id.isin(data.item_ids).any():
            raise UserError(
                f"No id in the items file, such as '{items.item_id.iloc[0][:40]}', is an item of the run, such as "
                f"'{data.item_ids[0][:40]}'. Choose another file, or another column of ids.",
                remedy=Remedy("set_option", "item_columns", {"item_id": "NAME"}, purpose="To name that column"),
            )
        old_titles = data.items.title
        data.set_items(merge_items(items, data.items.reset_index()))
        new_directory = old_directory.with_name(f"items-{compute_items_key(data)}")
        if new_directory != old_directory:
            with write_stage(new_directory) as temporary_directory:
                data.save_items(temporary_directory)
            stages = manifest.stages | {"items": new_directory.name}
            write_manifest(run_directory, manifest.model_copy(update={"stages": stages}))
            shutil.rmtree(old_directory, ignore_errors=True)
    titles = data.items.title
    return TitleCounts(
        changed_count=int((titles != old_titles).sum()), titled_count=int((titles != "").sum()), item_count=len(titles)
    )
