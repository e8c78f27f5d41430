"""What the commands print: results on standard output, and notes on standard error."""

import json
import sys
from typing import TYPE_CHECKING, Any

from recsys.cli.messages import format_cli_message
from recsys.core.errors import Message
from recsys.core.formatting import pluralize

if TYPE_CHECKING:
    import pandas as pd

    from recsys.api import Run


def print_note(note: str | Message, *, prefix: str = "") -> None:
    print(f"{prefix}{format_cli_message(note)}", file=sys.stderr)


def _format_profile_value(value: Any) -> str:
    if isinstance(value, float):
        return str(round(value, 3))
    if isinstance(value, list):
        value = ", ".join(value)
    elif isinstance(value, dict):
        value = "; ".join(f"{key}: {entry}" for key, entry in value.items())
    return "none" if value in (None, "") else str(value)


def print_profile(profile: dict[str, Any], *, as_json: bool) -> None:
    """Print the result of `compute_profile`, with the remedies of its notes worded as flags."""
    notes = [format_cli_message(note) for note in profile["notes"]]
    if as_json:
        print(json.dumps(profile | {"notes": notes}, indent=2))
        return
    for name, value in (profile | {"scale": "{:g} to {:g}".format(*profile["scale"])}).items():
        if name != "notes":
            print(f"{name:<19}{_format_profile_value(value)}")
    for note in notes:
        print(f"\n{note}")


def _print_row_counts(counts: dict[Any, Any], *, as_json: bool) -> None:
    lines = [f"Read {counts['rows_read']:,} rows"]
    lines += [f"Skipped {count:,}: {reason}" for reason, count in counts["skipped"].items()]
    lines += [f"Among those scored, {count:,}: {reason}" for reason, count in counts["scored"].items()]
    print(*lines, sep="\n", file=sys.stderr if as_json else sys.stdout)


def print_metrics(run: "Run", metrics: "pd.DataFrame", *, as_json: bool = False) -> None:
    """Print the result of `Run.evaluate`: a table for each mode, or a JSON object for each row."""
    from recsys.models.registry import get_model_label
    from recsys.reporting.text.caveats import describe_small_catalogue

    if metrics.attrs:
        _print_row_counts(metrics.attrs, as_json=as_json)
    if as_json:
        print(json.dumps([row.dropna().to_dict() | metrics.attrs for _, row in metrics.iterrows()], indent=2))
    else:
        for mode, table in metrics.assign(model=metrics.model.map(get_model_label)).groupby("mode", sort=False):
            print(f"\n{mode}, on {table.rows.iloc[0]:,} {table.split.iloc[0]} rows")
            mode_metrics = table.drop(columns=["mode", "split", "rows"]).dropna(axis=1, how="all")
            print(mode_metrics.to_string(index=False, float_format="{:.4f}".format, na_rep=""))
    if "ranking" in set(metrics["mode"]) and (note := describe_small_catalogue(run.data)):
        print_note(note, prefix="\n")


def print_table_notes(table: "pd.DataFrame") -> None:
    """Point to the optional columns of a table from `Run.predict` or `Run.recommend`."""
    if "in_sample" in table:
        print_note(
            f"The model was trained on {pluralize(table.in_sample.sum(), 'row')}, which cannot measure its "
            "accuracy; see the in_sample column."
        )
    if "fallback" in table:
        fallback_count = (table.fallback != "").sum()
        print_note(f"The run does not know an id in {pluralize(fallback_count, 'row')}; see the fallback column.")
