"""The handler of each command. Each imports its dependencies when it runs, so that `--help` stays fast."""

import os
import shlex
import subprocess
import sys
from argparse import Namespace
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import recsys
from recsys.cli.output import print_metrics, print_note, print_profile, print_table_notes
from recsys.core.errors import UserError
from recsys.core.formatting import pluralize
from recsys.core.paths import APP_DIRECTORY, RUN_VARIABLE, parse_path
from recsys.export import FORMATS, get_output_format, write, write_export
from recsys.export.overwrite import validate_output_path
from recsys.runs.discovery import resolve_run_path
from recsys.runs.manifest import read_manifest

if TYPE_CHECKING:
    import pandas as pd

MAX_PORT = 65535


def _load_run(arguments: Namespace) -> "recsys.Run":
    return recsys.load(arguments.run, device=arguments.device)


def _get_file_options(arguments: Namespace) -> dict[str, Any]:
    return {"columns": arguments.columns, "sheet": arguments.sheet, "header_row": arguments.header_row}


def _get_export_options(arguments: Namespace) -> dict[str, Any]:
    return {"hide_users": arguments.hide_users, "overwrite": arguments.overwrite}


def _validate_output(arguments: Namespace, formats: Collection[str] = FORMATS) -> None:
    """Raise UserError for an unusable `--out`, before any work is done."""
    get_output_format(arguments.out, formats)
    output_path, pairs_path = parse_path(arguments.out), getattr(arguments, "pairs", None)
    if pairs_path and output_path.resolve() == parse_path(pairs_path).resolve():
        raise UserError(f"--out would overwrite the pairs file {pairs_path}. Choose another name.")
    validate_output_path(output_path, overwrite=arguments.overwrite)


def _write_table(table: "pd.DataFrame", arguments: Namespace) -> None:
    from recsys.export.csv import render_table

    write_export(arguments.out, render_table(table), overwrite=arguments.overwrite)
    print(f"Wrote {pluralize(len(table), 'row')} to {arguments.out}")
    print_table_notes(table)


def handle_inspect(arguments: Namespace) -> None:
    from recsys.data.profile import compute_profile, describe_layout
    from recsys.data.readers.items import read_optional_items
    from recsys.data.readers.reviews import read_reviews

    reviews = read_reviews(
        arguments.reviews, zero=arguments.zero, day_first=arguments.day_first, **_get_file_options(arguments)
    )
    items = read_optional_items(arguments.items, arguments.item_columns, reviews.table.item_id)
    profile = compute_profile(reviews, items)
    for note in describe_layout(reviews.layout):
        print_note(note)
    print_profile(profile, as_json=arguments.json)


def handle_download(arguments: Namespace) -> None:
    from recsys.data.download import DATASETS, download_dataset

    if arguments.name is None:
        if arguments.out:
            raise UserError(f"--out needs the name of a data set. Choose from {', '.join(DATASETS)}.")
        for name, dataset in DATASETS.items():
            print(f"{name:<21}{dataset.description}")
        return
    reviews_path, items_path = download_dataset(arguments.name, arguments.out)
    command = ["recsys", "train", str(reviews_path), "--items", str(items_path)]
    command += ["--out", f"checkpoints/{arguments.name}"]
    command_line = subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)
    print(f"The files are in {reviews_path.parent}. Train on them with:\n{command_line}")


def handle_train(arguments: Namespace) -> None:
    run = recsys.train(
        arguments.reviews,
        arguments.out,
        items=arguments.items,
        item_columns=arguments.item_columns,
        day_first=arguments.day_first,
        zero=arguments.zero,
        scale=arguments.scale,
        sample=arguments.sample,
        min_user_reviews=arguments.min_user_reviews,
        models=arguments.models,
        split=arguments.split,
        preset=arguments.preset,
        seed=arguments.seed,
        encoder=arguments.encoder,
        device=arguments.device,
        scheduler=arguments.scheduler,
        config=arguments.config,
        settings=dict(arguments.settings),
        overwrite=arguments.overwrite,
        **_get_file_options(arguments),
    )
    if len(run.data.train_indices) < len(run.data.ratings):
        print_metrics(run, run.evaluate())
    print(f"\nThe run is in {run.path}. Open it with: recsys app {run.path}")


def handle_evaluate(arguments: Namespace) -> None:
    run = _load_run(arguments)
    metrics = run.evaluate(arguments.on, day_first=arguments.day_first, **_get_file_options(arguments))
    print_metrics(run, metrics, as_json=arguments.json)


def handle_study(arguments: Namespace) -> None:
    if arguments.out:
        _validate_output(arguments)
    elif arguments.overwrite:
        raise UserError(
            "--overwrite applies to the file given with --out, and repeats no fit. Add --out, or leave it out."
        )
    import pandas as pd

    from recsys.parallel.dask import connect_cluster
    from recsys.reporting.builders.comparison import build_study_document, format_study_table
    from recsys.reporting.text.text_benefit import TEXT_BENEFIT_TITLE, format_text_benefit
    from recsys.studies.comparison import build_study_table
    from recsys.studies.planning import MODES_BY_TASK, plan_studies, select_study_encoders
    from recsys.studies.runner import run_studies
    from recsys.studies.text_benefit import assess_text_benefit

    run = _load_run(arguments).loaded
    encoders = select_study_encoders(arguments.kinds, arguments.encoders)
    plan = plan_studies(run, arguments.kinds, arguments.seeds, only=arguments.only, encoders=encoders)
    with connect_cluster(arguments.scheduler) as cluster:
        run_studies(run, plan, arguments.jobs, cluster=cluster)

    modes = MODES_BY_TASK[arguments.only]
    table = pd.concat([build_study_table(run, study.kind) for study in plan.studies], ignore_index=True)
    table = table[table["mode"].isin(modes)]
    print(*format_study_table(table), sep="\n")
    text_benefits = []
    if "baselines" in arguments.kinds:
        text_benefits = [result for result in assess_text_benefit(run) if result.mode in modes]
    if text_benefits:
        print(f"\n{TEXT_BENEFIT_TITLE}", *map(format_text_benefit, text_benefits), sep="\n\n")
    if arguments.out:
        write(build_study_document(run, table, text_benefits), arguments.out, overwrite=arguments.overwrite)
        print(f"\nWrote {arguments.out}")


def handle_predict(arguments: Namespace) -> None:
    _validate_output(arguments, ["csv"])
    table = _load_run(arguments).predict(arguments.pairs, model=arguments.model, **_get_file_options(arguments))
    _write_table(table, arguments)


def handle_recommend(arguments: Namespace) -> None:
    _validate_output(arguments, ["csv"])
    run = _load_run(arguments)
    table = run.recommend(arguments.user, top=arguments.top, model=arguments.model)
    _write_table(table, arguments)
    if table.empty:
        from recsys.explain.notices import describe_empty_recommendations

        print_note(describe_empty_recommendations(run.data, is_one_user=arguments.user is not None))


def handle_explain(arguments: Namespace) -> None:
    from recsys.reporting.text.explanation import format_headline

    _validate_output(arguments)
    run = _load_run(arguments)
    explanation = run.explain(
        arguments.user, arguments.item, model=arguments.model, text=arguments.text, mode=arguments.mode
    )
    run.export(explanation, arguments.out, **_get_export_options(arguments))
    print(format_headline(explanation), *explanation.notices, f"Wrote {arguments.out}", sep="\n")


def handle_findings(arguments: Namespace) -> None:
    from recsys.reporting.builders.item_findings import format_analysis_headline

    _validate_output(arguments)
    run = _load_run(arguments)
    analysis = run.findings(arguments.item, model=arguments.model)
    run.export(analysis, arguments.out, **_get_export_options(arguments))
    print(format_analysis_headline(analysis), *analysis.notices, f"Wrote {arguments.out}", sep="\n")


def handle_cases(arguments: Namespace) -> None:
    _validate_output(arguments)
    _load_run(arguments).export_cases(arguments.out, arguments.pairs, **_get_export_options(arguments))
    print(f"Wrote {arguments.out}")


def handle_report(arguments: Namespace) -> None:
    _load_run(arguments).report(arguments.out, **_get_export_options(arguments))
    print(f"Wrote {arguments.out}")


def handle_app(arguments: Namespace) -> None:
    environment = dict(os.environ)
    command = [sys.executable, "-m", "streamlit", "run", str(APP_DIRECTORY / "app.py")]
    if arguments.port is not None:
        if not 1 <= arguments.port <= MAX_PORT:
            raise UserError(f"--port must be between 1 and {MAX_PORT}, got {arguments.port}.")
        command += ["--server.port", str(arguments.port)]
    if arguments.run:
        run_directory = resolve_run_path(arguments.run)
        read_manifest(run_directory)  # raises UserError before the server starts
        environment[RUN_VARIABLE] = str(run_directory.resolve())
    if os.name == "posix":
        os.execve(sys.executable, command, environment)  # so that stopping this process stops the server
    sys.exit(subprocess.call(command, env=environment))
