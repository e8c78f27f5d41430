"""The report of a run for a non-technical reader: the data, the results, the saved cases and the caveats."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from recsys.core.modes import RANKING, REVIEW_GIVEN, SIDES_BY_MODE, Mode
from recsys.data.dataset import Dataset
from recsys.data.indices import TEST, TRAIN, VALID
from recsys.evaluation.accuracy import evaluate_mean_baseline
from recsys.explain.anonymization import HIDDEN, anonymize
from recsys.explain.cases.case_study import CaseStudy, build_case_studies
from recsys.explain.cases.store import describe_damaged_cases, read_cases
from recsys.explain.document import (
    Bars,
    Block,
    Cell,
    Column,
    Document,
    Figures,
    Heading,
    Number,
    Paragraph,
    Span,
    Table,
)
from recsys.models.registry import format_model_name
from recsys.reporting.builders.cases.frame import serialize_case
from recsys.reporting.builders.comparison import build_verdict_blocks
from recsys.reporting.builders.explanation import build_effect_cell
from recsys.reporting.builders.records import get_provenance
from recsys.reporting.text.cases import list_case_remarks
from recsys.reporting.text.caveats import list_caveats
from recsys.reporting.text.comparison import get_model_summary
from recsys.reporting.text.explanation import format_headline, format_reason
from recsys.reporting.text.glossary import build_legend, list_defined_models
from recsys.reporting.text.labels import MODE_MEANINGS, MODE_TASK_NAMES, SIDE_NAMES
from recsys.reporting.text.text_benefit import TEXT_BENEFIT_TITLE, TextBenefitVerdict, build_verdict
from recsys.runs.loaded_run import LoadedRun
from recsys.studies.comparison import build_leaderboards, get_mode_metrics
from recsys.studies.text_benefit import assess_text_benefit

REPORT_FORMATS = ("html", "docx")
MEAN_BASELINE_NAME = "Always guessing the average"
MAX_RATING_BARS = 11  # ratings with more distinct values are drawn as a histogram
HISTOGRAM_BIN_COUNT = 5
QUOTED_SENTENCE_COUNT = 3


def build_report_document(run: LoadedRun, *, hide_users: bool = False) -> Document:
    """Build the report. If `hide_users`, it contains no user id."""
    leaderboards = build_leaderboards(run)
    verdicts = [build_verdict(result) for result in assess_text_benefit(run, leaderboards)]
    fitted = leaderboards[leaderboards.seeds > 0]
    metrics = _select_reported_models(run, fitted, verdicts)
    tables = {mode: _sort_mode_metrics(metrics, mode) for mode in SIDES_BY_MODE if (metrics["mode"] == mode).any()}
    cases, damaged_paths = read_cases(run)
    case_studies = build_case_studies(run, cases, hide_users=hide_users)
    provenance = get_provenance(run, hide_users=hide_users)
    source_name = anonymize(run.manifest.source, run.data.reviews) if hide_users else run.manifest.source
    caveats = dict(list_caveats(run, metrics))
    case_model_names = [study.explanation.model for study in case_studies]
    model_names = list_defined_models([*reversed(run.model_names), *metrics.model, *case_model_names])

    blocks = [
        *_build_summary_blocks(run, tables, verdicts),
        *build_verdict_blocks(verdicts),
        *_build_model_blocks(run.data, model_names),
        *_build_data_blocks(run.data, source_name),
    ]
    for mode, table in tables.items():
        blocks += _build_result_blocks(run, mode, table, fitted_count=int((fitted["mode"] == mode).sum()))
    blocks += _build_saved_case_blocks(case_studies, damaged_paths)
    blocks += _build_caveat_blocks(caveats)
    texts = [*(verdict.text for verdict in verdicts), *map(get_model_summary, model_names), *caveats.values()]
    return Document(
        title=f"Recommender report: {provenance['run']}",
        blocks=blocks,
        legend=build_legend(texts),
        provenance=provenance,
        frame=metrics,
        value={
            "metrics": [
                row[["model", "mode", "split", "rows", "seeds", *get_mode_metrics(row["mode"])]].to_dict()
                for _, row in metrics.iterrows()
            ],
            "verdict": [verdict.to_dict() for verdict in verdicts],
            "cases": [serialize_case(study) for study in case_studies],
            "caveats": caveats,
        },
    )


def _select_reported_models(
    run: LoadedRun, leaderboards: pd.DataFrame, verdicts: Sequence[TextBenefitVerdict]
) -> pd.DataFrame:
    """Return the rows of the run's models, and of the models that a verdict names."""
    named_models = [(name, verdict.mode) for verdict in verdicts for name in verdict.named_models]
    is_named = leaderboards.set_index(["model", "mode"]).index.isin(named_models)
    return leaderboards[leaderboards.model.isin(run.model_names) | is_named]


def _sort_mode_metrics(metrics: pd.DataFrame, mode: Mode) -> pd.DataFrame:
    """Return the rows of `mode`, indexed by model, best first."""
    table = metrics[metrics["mode"] == mode].set_index("model")
    return table.sort_values("hr@10" if mode == RANKING else "mae", ascending=mode != RANKING, kind="stable")


def _describe_best_models(run: LoadedRun, mode: Mode, table: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence on the best model of `table`, on the second best, and for ratings on the mean baseline."""
    names = [format_model_name(name) for name in table.index[:2]]
    if mode == RANKING:
        hit_rates = list(table["hr@10"])
        yield f"{names[0]} put the item that a user went on to review in its top ten {hit_rates[0]:.1%} of the time."
        if len(names) > 1:
            yield f"{names[1]} reached {hit_rates[1]:.1%}."
        return
    condition = "Given the text of a review" if mode == REVIEW_GIVEN else "Before the user has written a review"
    yield f"{condition}, {names[0]} missed the rating by {table.mae.iloc[0]:.2f} on average."
    if len(names) > 1:
        yield f"{names[1]} missed by {table.mae.iloc[1]:.2f}."
    yield f"{MEAN_BASELINE_NAME} missed by {evaluate_mean_baseline(run, mode)['mae']:.2f}."


def _build_summary_blocks(
    run: LoadedRun, tables: dict[Mode, pd.DataFrame], verdicts: Sequence[TextBenefitVerdict]
) -> Iterator[Block]:
    low, high = run.data.scale
    if tables:
        lead = (
            f"How well the models did on reviews that they were not trained on. Ratings run from {low:g} to {high:g}."
        )
    else:
        lead = "No reviews were held out, so no accuracy was measured."
    if run.manifest.synthetic:
        lead += " The data is synthetic, so none of this describes real customers."
    yield Paragraph(lead, "lead")
    if not tables:
        return
    for mode, table in tables.items():
        description = " ".join(_describe_best_models(run, mode, table))
        yield Paragraph([Span(f"{MODE_TASK_NAMES[mode]}. ", bold=True), Span(description)])
    sentences = ["These are different questions, so their numbers cannot be compared."] if len(tables) > 1 else []
    if any(verdict.gain is not None for verdict in verdicts):
        sentences.append("A gap is tested for chance here only where it has a 95% interval.")
    else:
        sentences.append("No gap here is tested for chance.")
    yield Paragraph(" ".join(sentences))


def _build_model_blocks(data: Dataset, model_names: Sequence[str]) -> Iterator[Block]:
    yield Heading("The models")
    if not data.has_text.any():
        yield Paragraph("No review has text, so the parts of these models that read text had no input.")
    rows = [[format_model_name(name), get_model_summary(name)] for name in model_names]
    yield Table([Column("Model", 3), Column("What it goes by", 9)], rows)


def _format_count(count: int) -> str:
    return f"{count:,}" if count else "none"


def _build_rating_histogram(ratings: np.ndarray) -> Bars:
    levels, counts = np.unique(ratings, return_counts=True)
    if len(levels) <= MAX_RATING_BARS:
        labels = [f"Rated {level:g}" for level in levels]
    else:
        counts, edges = np.histogram(ratings, HISTOGRAM_BIN_COUNT)
        labels = [f"Rated {low:.3g} to {high:.3g}" for low, high in pairwise(edges)]
    fractions = [Number(count / len(ratings), 0, percent=True) for count in counts.tolist()]
    return Bars(list(zip(labels, fractions, strict=True))[::-1])


def _build_data_blocks(data: Dataset, source_name: str) -> Iterator[Block]:
    dates = pd.to_datetime(data.reviews.timestamp.dropna().astype("int64"), unit="s")
    period = f", dated {dates.min():%B %Y} to {dates.max():%B %Y}" if len(dates) else ""
    counts = {partition: len(data.get_partition_indices(partition)) for partition in (TRAIN, VALID, TEST)}
    yield Heading("The data")
    yield Figures(
        [
            ("Reviews", Number(len(data.ratings), 0)),
            ("Users", Number(len(data.user_ids), 0)),
            ("Items", Number(len(data.item_ids), 0)),
            ("Average rating", Number(float(data.ratings.mean()))),
        ]
    )
    yield Paragraph(
        f"The reviews are from {source_name}{period}. The models learned from {counts[TRAIN]:,} of them; "
        f"{_format_count(counts[VALID])} decided when to stop training, and "
        f"{_format_count(counts[TEST])} were kept for the test."
    )
    yield Heading("Share of the reviews by rating", 2)
    yield _build_rating_histogram(data.ratings)


def _build_metric_cell(metric: str, value: float) -> Number:
    return Number(value, 1, percent=True) if metric.startswith("hr") else Number(value, 4)


def _build_result_blocks(run: LoadedRun, mode: Mode, table: pd.DataFrame, *, fitted_count: int) -> Iterator[Block]:
    """Lay out one mode's `table`, which lists some of the `fitted_count` models that have results in that mode."""
    metrics_by_name = {format_model_name(name): dict(row) for name, row in table.iterrows()}
    description = f"{MODE_MEANINGS[mode]} Measured on {table.rows.iloc[0]:,} held-out reviews"
    if mode == RANKING:
        chart_title = "How often the reviewed item was in the top ten (longer is better)"
        titles = {"hr@10": "In the top ten", "hr@20": "In the top twenty", "ndcg@10": "Position score"}
        description += f", each ranked among all the {len(run.data.item_ids):,} items less those the user had reviewed"
    else:
        chart_title = "Average error (shorter is better)"
        titles = {"mae": "Average error", "rmse": "Typical error"}
        metrics_by_name[MEAN_BASELINE_NAME] = {"uses_text": False, "seeds": None, **evaluate_mean_baseline(run, mode)}
    rows: list[list[Cell]] = []
    bars = []
    for name, metrics in metrics_by_name.items():
        cells = [_build_metric_cell(metric, metrics[metric]) for metric in titles]
        rows.append([name, "Yes" if metrics["uses_text"] else "No", Number(metrics["seeds"], 0), *cells])
        bars.append((name, cells[0]))

    yield Heading(MODE_TASK_NAMES[mode])
    yield Paragraph(f"{description}.")
    metric_columns = [Column(title, 6 / len(titles)) for title in titles.values()]
    yield Table([Column("Model", 4), Column("Uses text", 1.5), Column("Seeds", 1.2), *metric_columns], rows)
    if fitted_count > len(table):
        yield Paragraph(
            f"These are {len(table)} of the {fitted_count} models tested: the run's own, and those named under "
            f"“{TEXT_BENEFIT_TITLE}” The Compare page lists them all.",
            "note",
        )
    yield Heading(chart_title, 2)
    yield Bars(bars)


def _build_case_blocks(study: CaseStudy) -> Iterator[Block]:
    explanation = study.explanation
    user_prefix = "" if explanation.user_id == HIDDEN else f"User {explanation.user_id}. "
    yield Heading(f"Case {study.number}. {explanation.title}", 2)
    yield Paragraph(f"{user_prefix}{MODE_TASK_NAMES[explanation.mode]}. {format_headline(explanation)}")
    yield Paragraph(format_reason(explanation))
    if study.note:
        yield Paragraph([Span("The analyst's note: ", bold=True), Span(study.note)], "quote")
    yield Paragraph(" ".join([*list_case_remarks(study), *explanation.notices]), "note")
    sentences = [sentence for sentence in explanation.sentences if not sentence.removed]
    sentences.sort(key=lambda sentence: -abs(sentence.effect or 0))
    if sentences and explanation.reranked is not False:
        rows: list[list[Cell]] = [
            [sentence.text, SIDE_NAMES[sentence.side], build_effect_cell(sentence.effect, explanation)]
            for sentence in sentences[:QUOTED_SENTENCE_COUNT]
        ]
        yield Table([Column("The sentences that mattered most", 8), Column("From", 2.8), Column("Effect", 1.2)], rows)


def _build_saved_case_blocks(case_studies: Sequence[CaseStudy], damaged_paths: list[Path]) -> Iterator[Block]:
    yield Heading("Saved cases")
    if damaged_paths:
        yield Paragraph(describe_damaged_cases(damaged_paths), "note")
    elif not case_studies:
        yield Paragraph("No case has been saved.")
    for study in case_studies:
        yield from _build_case_blocks(study)


def _build_caveat_blocks(caveats: dict[str, str]) -> Iterator[Block]:
    rows: list[list[Cell]] = [[[Span(title, bold=True)], text] for title, text in caveats.items()]
    yield Heading("Caveats")
    yield Table([Column(width=2), Column(width=10)], rows)
