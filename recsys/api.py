"""The Python API: `train` or `load` a Run."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

# The document builders and the study process are imported on use, which shortens the start of the other commands.
from recsys import export
from recsys.core.device import select_device
from recsys.core.errors import Remedy, UserError
from recsys.core.modes import HISTORY_ONLY, RANKING, StudyType
from recsys.core.progress import log_message
from recsys.data.cleaning import convert_to_string, parse_id
from recsys.data.readers.dispatch import TableSource
from recsys.evaluation.accuracy import evaluate_run
from recsys.evaluation.new_data import evaluate_new_data
from recsys.explain.cases import store
from recsys.explain.cases.case_study import Case
from recsys.explain.explainer import ExplanationRequest, explain_pair
from recsys.explain.items.analysis import analyze_item
from recsys.explain.items.schema import ItemAnalysis
from recsys.explain.record import Explanation
from recsys.explain.validation import validate_history_edits
from recsys.inference.predict import predict_ratings, recommend_items
from recsys.runs import topic_names
from recsys.runs.config_resolution import normalize_model_name
from recsys.runs.discovery import resolve_run_path
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.reading import read_run_pairs, read_run_reviews
from recsys.studies.comparison import build_study_table
from recsys.studies.planning import MODES_BY_TASK, TaskFilter, select_study_encoders
from recsys.training.request import TrainingRequest, run_training

MAX_CASE_COUNT = 500


def _convert_to_tuple(values: Any) -> tuple[Any, ...]:
    """Treat a scalar, such as a string, as one value."""
    return (values,) if pd.api.types.is_scalar(values) else tuple(values)


class Run:
    """Trained models with their data, as returned by `train` and `load`. It is safe to use from several threads.

    Ids are cleaned as in the reviews, model names may be in any case, and a path may start with `~`.

    Attributes:
        path: The run's directory.
        model_names: The trained models, from the simplest to the most complex.
        data: The split reviews in `data.reviews`, and the item metadata in `data.items`.
        manifest: The source file's hash, the split, the seed and each model's config.
        loaded: The object that the package's internal functions take. It is not part of the stable interface.
    """

    def __init__(self, loaded: LoadedRun) -> None:
        self.loaded = loaded
        self.path = loaded.path
        self.model_names = loaded.model_names
        self.manifest = loaded.manifest
        self.data = loaded.data

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, models={self.model_names})"

    def get_attributes(self) -> pd.DataFrame:
        """Return the low-cardinality columns of the reviews and of their items.

        Returns:
            Strings, indexed by review id. An item's attribute whose name the reviews also use is prefixed with "item ".
        """
        return self.loaded.get_attributes()

    def predict(
        self,
        pairs: TableSource,
        *,
        model: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header_row: int | None = None,
    ) -> pd.DataFrame:
        """Predict a rating for each user-item pair.

        Args:
            pairs: A path or a DataFrame with `user_id`, `item_id` and optionally `text`. A row with text is
                predicted from that review, and any other row from the user's and the item's history.
            model: A model that rates. The default is hnner, if the run has it.
            columns: Field to column name, such as `{"user_id": "Customer"}`.
            sheet: The sheet of a workbook.
            header_row: The header's 1-based row number, or 0 if there is none.

        Returns:
            `user_id`, `item_id`, `prediction` and `mode`, in the order of `pairs`. `fallback` is added if an id is
            unknown, and `in_sample` if the model was trained on a pair.

        Raises:
            UserError: `pairs` cannot be read, or `model` is missing or does not rate.
        """
        recommender = self.loaded.get_model(self.loaded.resolve_model_name(model, HISTORY_ONLY))
        table = read_run_pairs(self.loaded, pairs, columns=columns, sheet=sheet, header_row=header_row)
        return predict_ratings(recommender, table)

    def recommend(self, user_id: str | None = None, *, top: int = 10, model: str | None = None) -> pd.DataFrame:
        """Rank the items that a user has not reviewed.

        Args:
            user_id: The user. The default is every user of the run.
            top: The number of items for each user.
            model: A model that ranks. The default is dlur, if the run has it.

        Returns:
            `user_id`, `item_id`, `rank` and `score`. `fallback` is added if the user is unknown.

        Raises:
            UserError: `top` is below 1, or `model` is missing or does not rank.
        """
        if self.data.has_one_item and model is None and not self.loaded.get_default_model_name(RANKING):
            return pd.DataFrame(columns=["user_id", "item_id", "rank", "score"])
        user_ids = list(self.data.user_ids) if user_id is None else [parse_id(user_id, self.data.user_ids)]
        return recommend_items(self.loaded.get_model(self.loaded.resolve_model_name(model, RANKING)), user_ids, top)

    def explain(
        self,
        user_id: str,
        item_id: str,
        *,
        model: str | None = None,
        text: str | None = None,
        mode: str | None = None,
        without_sentences: Collection[int] = (),
        without_history: Collection[str] = (),
    ) -> Explanation:
        """Explain the predicted rating, or the rank, of one item for one user.

        Args:
            user_id: The user.
            item_id: The item.
            model: The model. The default is hnner, or dlur for a ranking, if the run has it.
            text: A review to read instead of the pair's stored one.
            mode: "review-given", "history-only" or "ranking". By default a model that rates reads the pair's review
                if there is one.
            without_sentences: Indices into `Explanation.sentences`, to remove from the model's input.
            without_history: Item ids from a ranking's `Explanation.history`, to remove from the model's input.

        Returns:
            The prediction, with the effects of its inputs. It displays itself in a notebook.

        Raises:
            UserError: The model is missing or does not support `mode`, or an edit names an input that it does not read.
        """
        request = ExplanationRequest(
            user_id=parse_id(user_id, self.data.user_ids),
            item_id=parse_id(item_id, self.data.item_ids),
            model=model,
            mode=mode,
            text=None if text is None else convert_to_string(text),
            without_sentences=_convert_to_tuple(without_sentences),
            without_history=tuple(parse_id(value, self.data.item_ids) for value in _convert_to_tuple(without_history)),
        )
        explanation = explain_pair(self.loaded, request)
        validate_history_edits(explanation, request.without_history)
        return explanation

    def evaluate(
        self,
        on: TableSource | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        header_row: int | None = None,
        day_first: bool | None = None,
    ) -> pd.DataFrame:
        """Measure every model's accuracy on the held-out rows, or on newer reviews.

        Args:
            on: A path or a DataFrame of reviews. Those that the run has not seen are scored.
            columns: Field to column name in `on`.
            sheet: The sheet of `on`, if it is a workbook.
            header_row: The 1-based row number of the header of `on`, or 0 if there is none.
            day_first: Whether 01/02/2024 in `on` is 1 February.

        Returns:
            One row for each model and mode: RMSE and MAE, or HR, MRR and NDCG at 10 and 20. With `on`, the table's
            `attrs` count the rows that were skipped or have an unknown id.

        Raises:
            UserError: There are no rows to score, `on` cannot be read, or its options are given without it.
        """
        file_options = {"columns": columns or None, "sheet": sheet, "header_row": header_row, "day_first": day_first}
        if on is not None:
            return evaluate_new_data(self.loaded, read_run_reviews(self.loaded, on, **file_options))
        for option, value in file_options.items():
            if value is not None:
                raise UserError(
                    f"{option} describes a file of new reviews, and none was given.",
                    remedy=Remedy("set_option", "on", alternative=Remedy("remove_option", option)),
                )
        return evaluate_run(self.loaded)

    def study(
        self,
        kind: StudyType,
        seeds: int = 5,
        only: TaskFilter | None = None,
        *,
        encoders: Sequence[str] | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> pd.DataFrame:
        """Fit a study's variants with several seeds, and compare them. Finished fits are reused.

        Args:
            kind: "baselines", "fusion", "ablation", "additions" or "hyperparameters".
            seeds: The number of fits of each variant, with seeds counting up from the run's.
            only: "rating" or "ranking", to leave out the other task.
            encoders: The encoders that the hyperparameters study tries. An empty list tries none.
            jobs: The number of concurrent fits. The default is one for each core or Dask worker thread, as far as
                memory allows, and 1 on a GPU.
            scheduler: The address of a Dask scheduler, on whose workers the variants are fitted.

        Returns:
            One row for each variant and mode. A fit that fails is reported there, and does not raise.

        Raises:
            UserError: An argument is invalid, or the run has no held-out rows, is locked or has been retrained.
        """
        from recsys.studies.study_process import complete_study

        encoder_names = None if encoders is None else [str(encoder) for encoder in _convert_to_tuple(encoders)]
        study_encoders = select_study_encoders([kind], encoder_names)
        complete_study(self.loaded, kind, seeds, only=only, encoders=study_encoders, jobs=jobs, scheduler=scheduler)
        table = build_study_table(self.loaded, kind)
        return table[table["mode"].isin(MODES_BY_TASK[only])].reset_index(drop=True)

    def findings(self, item_id: str, *, model: str | None = None) -> ItemAnalysis:
        """Find the themes in an item's reviews that raise and lower its predicted rating.

        Args:
            item_id: The item.
            model: A model that reads a given review. The default is hnner, if the run has it.

        Returns:
            The themes, and the effect of each sentence.

        Raises:
            UserError: The item is unknown, or the run has no suitable model.
        """
        model_name = model and normalize_model_name(model)
        return analyze_item(self.loaded, parse_id(item_id, self.data.item_ids), model=model_name)

    def export(
        self,
        subject: Explanation | ItemAnalysis,
        path: str | Path,
        *,
        hide_users: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write an explanation or an item's findings to a file.

        Args:
            subject: The result of `explain` or of `findings`.
            path: The file, whose suffix selects the format: .json, .html, .xlsx, .docx, .csv or .tex.
            hide_users: Whether to leave user ids out of the file.
            overwrite: Whether to replace a file that ReviewLens did not write.

        Raises:
            UserError: The suffix is unknown, or the file cannot be written or may not be replaced.
        """
        from recsys.reporting.builders.records import build_document

        export.write(build_document(self.loaded, subject, hide_users=hide_users), Path(path), overwrite=overwrite)

    def save_case(self, explanation: Explanation, note: str = "") -> None:
        """Save an explanation in the run, for the Cases page, `export_cases` and `report`.

        Args:
            explanation: The result of `explain`.
            note: A comment that is shown with the case.

        Raises:
            UserError: The run's directory cannot be written.
        """
        store.save_case(self.loaded, explanation, note)

    def export_cases(
        self, path: str | Path, pairs: TableSource | None = None, *, hide_users: bool = False, overwrite: bool = False
    ) -> None:
        """Write the papers' case tables to a file.

        Args:
            path: The file, whose suffix selects the format, as for `export`.
            pairs: A path or a DataFrame with `user_id` and `item_id`. The default is the saved cases.
            hide_users: Whether to leave user ids out of the file.
            overwrite: Whether to replace a file that ReviewLens did not write.

        Raises:
            UserError: There are no cases or more than 500, or the file cannot be written or may not be replaced.
        """
        from recsys.reporting.builders.cases.tables import build_cases_document

        cases: Sequence[Case]
        if pairs is None:
            cases, damaged_paths = store.read_cases(self.loaded)
            if damaged_paths:
                log_message(store.describe_damaged_cases(damaged_paths))
        else:
            cases = list(read_run_pairs(self.loaded, pairs)[["user_id", "item_id"]].itertuples(index=False))
        if not cases:
            raise UserError(f"The run in {self.path} has no saved case. Save an explanation as a case, or give pairs.")
        if len(cases) > MAX_CASE_COUNT:
            raise UserError(
                f"Case tables take up to {MAX_CASE_COUNT} pairs, not {len(cases):,}. For many, use `predict`."
            )
        export.write(build_cases_document(self.loaded, cases, hide_users=hide_users), Path(path), overwrite=overwrite)

    def report(self, path: str | Path, *, hide_users: bool = False, overwrite: bool = False) -> None:
        """Write a report for a manager: the metrics, charts, saved cases and caveats.

        Args:
            path: The file, whose suffix selects the format: .html or .docx.
            hide_users: Whether to leave user ids out of the file.
            overwrite: Whether to replace a file that ReviewLens did not write.

        Raises:
            UserError: The suffix is unknown, or the file cannot be written or may not be replaced.
        """
        from recsys.reporting.builders.run_report import REPORT_FORMATS, build_report_document

        export.get_output_format(Path(path), REPORT_FORMATS)  # raises before the report is built
        export.write(build_report_document(self.loaded, hide_users=hide_users), Path(path), overwrite=overwrite)

    def rename_topic(self, topic: int, name: str) -> None:
        """Name a topic, for the pages and the exports.

        Args:
            topic: The topic's 1-based number.
            name: Up to 80 characters. An empty name restores the default.

        Raises:
            UserError: There is no such topic, or `name` is too long.
        """
        topic_names.rename_topic(self.loaded, topic, name)


def load(path: str | Path, *, device: str | None = None) -> Run:
    """Open a trained run. Each model's weights are read on first use.

    Args:
        path: The run's directory, or a name that the dashboard lists, such as "demo".
        device: "cuda", "cuda:N", "mps" or "cpu". The default is the first that is available.

    Returns:
        The run.

    Raises:
        UserError: The run is missing, damaged or of a newer format, or `device` is unavailable.
    """
    return Run(LoadedRun(resolve_run_path(path), select_device(device)))


def train(
    reviews: TableSource,
    out: str | Path,
    *,
    items: TableSource | None = None,
    columns: Mapping[str, str] | None = None,
    item_columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    day_first: bool | None = None,
    zero: str | None = None,
    scale: tuple[float, float] | None = None,
    sample: int | None = None,
    min_user_reviews: int = 1,
    models: str | Sequence[str] | None = None,
    split: str | None = None,
    preset: str = "default",
    seed: int = 0,
    encoder: str | Path | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Run:
    """Train models into a run directory. A repeated call reuses the finished stages, and so resumes or adds models.

    Progress messages go to standard error, through the logger "recsys".

    Args:
        reviews: A path or a DataFrame of reviews.
        out: The run's directory.
        items: A path or a DataFrame of item metadata, such as titles and images.
        columns: Field to column name in `reviews`, such as `{"user_id": "Customer"}`. Other fields are detected.
        item_columns: Field to column name in `items`, such as `{"title": "Name"}`.
        sheet: The sheet of `reviews`, if it is a workbook.
        header_row: The 1-based row number of the header of `reviews`, or 0 if there is none.
        day_first: Whether 01/02/2024 is 1 February. By default the order is detected.
        zero: "rating" or "unrated": what a rating of 0 means, where that is ambiguous.
        scale: The lowest and the highest possible rating. By default they are inferred.
        sample: The number of users to keep, drawn with `seed`. The default is all.
        min_user_reviews: Users with fewer reviews are dropped.
        models: Model names, as a list or separated by commas. The default is bias, popularity, ease, hnner and dlur;
            for reviews of one item, bias and hnner.
        split: "last", "random", "time" or "column". The default is the file's split column if it has one; else
            "last", or "random" for short histories.
        preset: "default", "best" or "paper".
        seed: The seed of the sample, the split and the training, from 0 to 2147483647.
        encoder: A Hugging Face model name or a local directory. The default is the preset's, or a multilingual one
            if the reviews are not in English.
        device: "cuda", "cuda:N", "mps" or "cpu". The default is the first that is available.
        scheduler: The address of a Dask scheduler, on whose workers the text is encoded.
        config: A TOML file of settings under headings such as `[hnner]`. It overrides `preset`.
        settings: Single settings, such as `{"hnner.dropout": 0.2}`. They override `config`.
        overwrite: Whether to replace a run made from other data or settings.

    Returns:
        The trained run.

    Raises:
        UserError: An argument is invalid, a file cannot be read or written, memory runs out, or `out` is locked or
            holds a conflicting run.
    """
    request = TrainingRequest(
        reviews=reviews,
        out=out,
        items=items,
        columns=columns,
        item_columns=item_columns,
        sheet=sheet,
        header_row=header_row,
        day_first=day_first,
        zero=zero,
        scale=scale,
        sample=sample,
        min_user_reviews=min_user_reviews,
        models=models,
        split=split,
        preset=preset,
        seed=seed,
        encoder=encoder,
        device=device,
        scheduler=scheduler,
        config=config,
        settings=settings or {},
        overwrite=overwrite,
    )
    return Run(run_training(request))
