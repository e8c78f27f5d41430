"""The results that the HNNER paper reports, as printed. They are never merged with a run's measurements."""

from pathlib import Path

import pandas as pd

from recsys.explain.document import Block, Column, Document, Heading, Paragraph, Table

TITLE = "Reported in the paper"
SOURCE = "Electronics 14(12):2384, 2025"
NOTES = (
    f"These are the figures of the HNNER paper ({SOURCE}), not measurements of this run. They are on the 2018 Amazon "
    "release, so they do not carry over to other data.",
    "In the paper HNNER reads the review that it rates, while DeepCoNN, NARRE and SAFMR see only past reviews.",
    "The labels of Table 3 are shifted by two rows in print. They are corrected here, to agree with the paper's prose "
    "and its other tables.",
    "Our copy of the DLUR paper has no tables, so none of its figures can be shown.",
)
TABLE_TITLES = {  # by the table's number in the paper
    "3": "Baselines and ablation",
    "6": "Fusion",
    "7": "Batch size",
    "8": "Dropout",
    "9": "Learning rate",
    "10": "Attention heads",
}


def _read_paper_results() -> pd.DataFrame:
    """Read every value as a string, which preserves the printed digits."""
    return pd.read_csv(Path(__file__).with_suffix(".csv"), dtype=str, encoding="utf-8")


def load_paper_tables() -> dict[str, pd.DataFrame]:
    """Return the paper's tables by title."""
    return {
        f"{TABLE_TITLES[number]}: {TITLE.lower()}, Table {number}": table.drop(columns="table")
        for number, table in _read_paper_results().groupby("table", sort=False)
    }


def build_paper_document() -> Document:
    blocks: list[Block] = [Paragraph(note) for note in NOTES]
    for title, table in load_paper_tables().items():
        blocks += [Heading(title), Table([Column(), *map(Column, table.columns[1:])], table.to_numpy().tolist())]
    results = _read_paper_results()
    return Document(
        title=TITLE,
        blocks=blocks,
        legend=(),
        provenance={TITLE: SOURCE},
        frame=results,
        value={"notes": NOTES, "figures": results.to_dict("records")},
    )
