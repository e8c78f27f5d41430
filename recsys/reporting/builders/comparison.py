"""Study tables and the text-benefit verdict as a Document, as a table for display, and as terminal text."""

import json
from collections.abc import Iterator, Sequence

import pandas as pd

from recsys.explain.document import Block, Cell, Column, Document, Heading, Key, Number, Paragraph, Span, Table
from recsys.explain.notices import RECONSTRUCTION, SYNTHETIC
from recsys.models.registry import format_model_name
from recsys.reporting.text.comparison import (
    COST_TITLES,
    STUDY_DESCRIPTIONS,
    STUDY_TITLES,
    describe_failures,
    describe_sample_size,
    format_interval,
    format_p_value,
    format_variant_name,
    get_model_summary,
)
from recsys.reporting.text.labels import MODE_TASK_NAMES
from recsys.reporting.text.text_benefit import TEXT_BENEFIT_TITLE, TextBenefitVerdict, build_verdict
from recsys.runs.loaded_run import LoadedRun
from recsys.studies.comparison import RANKING_METRICS, RATING_METRICS, get_mode_metrics
from recsys.studies.text_benefit import TextBenefitResult

LEGEND = (
    Key("RMSE, MAE", "The typical and the average error of a rating. Lower is better."),
    Key(
        "NDCG, HR, MRR", "How high the item that a user went on to review stands in the top 10 or 20. Higher is better."
    ),
    Key("Spread", "The standard deviation over the seeds."),
    Key("Difference", "This model minus the full one, with a 95% interval from resampling the users and the seeds."),
    Key(
        "p",
        "The larger of two p-values: the interval's, and a paired t-test's over users, corrected by Holm's method for "
        "the comparisons of the model's study.",
    ),
    Key("Finding", "Better or worse only if p is under 0.05."),
    Key("Cost", "Medians over the seeds. A pass goes once through the training rows. Memory is the whole process's."),
    Key("Reconstruction", RECONSTRUCTION),
)
BYTES_PER_MEGABYTE = 2**20
COST_DECIMALS = {"seconds": 1, "seconds_per_pass": 2, "megabytes": 0}
TERMINAL_METRIC_COUNT = 3


def add_megabytes_column(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(megabytes=table.peak_bytes / BYTES_PER_MEGABYTE)


def build_display_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return a study table with titles for column names, rounded values, and no empty column."""
    metric_titles: dict[str, str] = {}
    for metric in (*RATING_METRICS, *RANKING_METRICS):
        metric_titles |= {metric: metric.upper(), f"{metric}_sd": f"{metric.upper()} spread"}
    columns = {
        "Model": [format_variant_name(row) for row in table.itertuples()],
        "Question": table["mode"].map(MODE_TASK_NAMES),
        "Uses text": table.uses_text,
        "Reviews tested": table.rows,
        "Seeds": table.seeds,
        **{title: table[column].astype(float).round(4) for column, title in metric_titles.items()},
        "Against": table.reference.map(format_model_name),
        "Judged by": table.metric.str.upper(),
        "Difference": table.difference.astype(float).round(4),
        "95% interval": list(map(format_interval, table.low, table.high)),
        "p": table.p_overall.map(format_p_value),
        "Finding": table.finding,
    }
    costs = add_megabytes_column(table)[list(COST_TITLES)].round(COST_DECIMALS)
    return pd.DataFrame(columns).join(costs.rename(columns=COST_TITLES)).dropna(axis=1, how="all")


def build_verdict_blocks(verdicts: Sequence[TextBenefitVerdict]) -> Iterator[Block]:
    if verdicts:
        yield Heading(TEXT_BENEFIT_TITLE)
    for verdict in verdicts:
        yield Paragraph([Span(f"{verdict.lead} ", bold=True), Span(verdict.body)])


def _build_variant_table(table: pd.DataFrame, columns: dict[Column, Sequence[Cell]]) -> Table:
    """Return a Table of the variants' names, followed by `columns`."""
    names = [format_variant_name(row) for row in table.itertuples()]
    return Table([Column("Model", 3), *columns], [list(row) for row in zip(names, *columns.values(), strict=True)])


def _build_number_cells(values: pd.Series, decimals: int, *, signed: bool = False) -> list[Number]:
    return [Number(value, decimals, signed=signed) for value in values]


def _build_mode_blocks(table: pd.DataFrame) -> Iterator[Block]:
    """Lay out the rows of one study in one mode."""
    study_type, mode, metric, reference = table.iloc[0][["study", "mode", "metric", "reference"]]
    yield Heading(f"{STUDY_TITLES[study_type]}: {MODE_TASK_NAMES[mode].lower()}")
    yield Paragraph(
        f"{STUDY_DESCRIPTIONS[study_type]} {describe_sample_size(table)} "
        f"Differences are from {format_model_name(reference)}."
    )
    yield _build_variant_table(
        table,
        {
            Column(metric.upper(), 1.5): _build_number_cells(table[metric], 4),
            Column("Spread", 1.2): _build_number_cells(table[f"{metric}_sd"], 4),
            Column("Seeds", 1): _build_number_cells(table.seeds, 0),
            Column("Difference", 1.6): _build_number_cells(table.difference, 4, signed=True),
            Column("95% interval", 2.5): list(map(format_interval, table.low, table.high)),
            Column("p", 1.1): list(map(format_p_value, table.p_overall)),
            Column("Finding", 2.2): list(table.finding),
        },
    )
    yield from (Paragraph(failure, "note") for failure in describe_failures(table).values())
    yield Heading("The other measures", 2)
    other_metrics = [name for name in get_mode_metrics(mode) if name != metric]
    yield _build_variant_table(
        table, {Column(name.upper(), 1.5): _build_number_cells(table[name], 4) for name in other_metrics}
    )
    yield Heading("Cost", 2)
    yield _build_variant_table(
        table,
        {
            Column("What it is", 4): list(map(get_model_summary, table.model)),
            Column("Seconds a pass", 1.6): _build_number_cells(table.seconds_per_pass, 2),
            Column("Seconds", 1.6): _build_number_cells(table.seconds, 1),
            Column("Parameters", 1.6): _build_number_cells(table.parameters, 0),
            Column("MB", 1.6): _build_number_cells(add_megabytes_column(table).megabytes, 0),
        },
    )


def build_study_document(
    run: LoadedRun, table: pd.DataFrame, text_benefits: Sequence[TextBenefitResult] = ()
) -> Document:
    """Lay out `table`, which holds the rows of one or more studies. The document contains no user id."""
    verdicts = [build_verdict(result) for result in text_benefits]
    blocks: list[Block] = [Paragraph(SYNTHETIC, "note")] if run.manifest.synthetic else []
    blocks += build_verdict_blocks(verdicts)
    for _, mode_table in table.groupby(["study", "mode"], sort=False):
        blocks += _build_mode_blocks(mode_table)
    return Document(
        title=f"Models compared: {run.provenance['run']}",
        blocks=blocks,
        legend=LEGEND,
        provenance=run.provenance,
        frame=table,
        value={
            "verdict": [verdict.to_dict() for verdict in verdicts],
            "variants": json.loads(table.to_json(orient="records", double_precision=15)),
        },
    )


def format_study_table(table: pd.DataFrame) -> Iterator[str]:
    """Yield the terminal text of each study and mode in `table`: a title, the table, and any failures."""
    for (study_type, mode), rows in table.groupby(["study", "mode"], sort=False):
        metric, reference = rows.metric.iloc[0], rows.reference.iloc[0]
        other_metrics = [name for name in get_mode_metrics(mode)[:TERMINAL_METRIC_COUNT] if name != metric]
        columns = {
            "model": [format_variant_name(row) for row in rows.itertuples()],
            metric: rows[metric],
            "sd": rows[f"{metric}_sd"],
            **{name: rows[name] for name in (*other_metrics, "seeds", "difference")},
            "95% interval": list(map(format_interval, rows.low, rows.high)),
            "p": rows.p_overall.map(format_p_value),
            "finding": rows.finding,
            "seconds": [Number(seconds, 1).text for seconds in rows.seconds],
        }
        yield f"\n{study_type}, {mode}, against {reference}. {describe_sample_size(rows)}"
        yield pd.DataFrame(columns).to_string(index=False, float_format="{:z.4f}".format, na_rep="–")
        yield from describe_failures(rows).values()
