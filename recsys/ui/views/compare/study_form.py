"""The form that estimates and starts a study, and the status of the latest study job."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from recsys.core.errors import UserError
from recsys.core.modes import StudyType
from recsys.jobs.manager import Job, is_run_busy, list_run_jobs, start_job
from recsys.reporting.text.comparison import STUDY_TITLES
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import Study
from recsys.studies.planning import (
    DEFAULT_STUDY_ENCODERS,
    MAX_SEED_COUNT,
    MODES_BY_TASK,
    StudyPlan,
    TaskFilter,
    plan_studies,
)
from recsys.studies.runner import describe_plan, get_default_job_count
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.html import render_callout
from recsys.ui.components.job_status import render_job
from recsys.ui.session import get_session
from recsys.ui.views.compare.cache import STUDY_HASH_FUNCS, get_study_results

DEFAULT_SEED_COUNT = 5
TASKS_BY_LABEL: dict[str, TaskFilter | None] = {
    "Rating and ranking": None,
    "Rating only": "rating",
    "Ranking only": "ranking",
}


@dataclass(frozen=True)
class StudyOptions:
    seed_count: int = DEFAULT_SEED_COUNT
    task: TaskFilter | None = None
    sweeps_encoders: bool = False


@st.cache_resource(max_entries=16, hash_funcs=STUDY_HASH_FUNCS, show_spinner="Working out the cost…")
def _get_plan(run: LoadedRun, study_type: StudyType, options: StudyOptions) -> StudyPlan:
    encoders = DEFAULT_STUDY_ENCODERS if options.sweeps_encoders else ()
    return plan_studies(run, [study_type], options.seed_count, only=options.task, encoders=encoders)


def _select_options(run: LoadedRun, study_type: StudyType, defaults: StudyOptions) -> StudyOptions:
    def build_widget_options(name: str) -> dict[str, Any]:
        return {"key": f"{name}-{study_type}-{run.path.name}", "persist_state": "session"}

    with st.container(horizontal=True, vertical_alignment="bottom"):
        # With min_value and max_value, the browser would withhold an invalid number and submit the last valid one.
        seed_count = st.number_input(
            "Seeds",
            value=defaults.seed_count,
            step=1,
            width=150,
            help="How often each model is trained anew.",
            **build_widget_options("seeds"),
        )
        task_index = list(TASKS_BY_LABEL.values()).index(defaults.task)
        task_label = st.selectbox("Task", list(TASKS_BY_LABEL), task_index, width=200, **build_widget_options("only"))
        sweeps_encoders = False
        if study_type == "hyperparameters" and run.data.has_text.any():
            sweeps_encoders = st.toggle("Try other encoders, which are downloaded", **build_widget_options("encoders"))
    return StudyOptions(seed_count, TASKS_BY_LABEL[task_label], sweeps_encoders)


def _start_study(run: LoadedRun, study_type: StudyType, options: StudyOptions) -> None:
    arguments = ["study", str(run.path.resolve()), study_type, f"--seeds={options.seed_count}"]
    if options.task:
        arguments.append(f"--only={options.task}")
    if not options.sweeps_encoders:
        arguments.append("--encoders")  # without a value, it selects no encoder
    start_job(arguments, run=run.path, title=f"{STUDY_TITLES[study_type]} study")


def _render_form(run: LoadedRun, study_type: StudyType, defaults: StudyOptions) -> None:
    options = _select_options(run, study_type, defaults)
    has_work, is_busy = False, is_run_busy(run.path)
    with catch_user_errors():
        if not 1 <= options.seed_count <= MAX_SEED_COUNT:
            raise UserError(f"Seeds must be between 1 and {MAX_SEED_COUNT}, not {options.seed_count}.")
        plan = _get_plan(run, study_type, options)
        render_callout(describe_plan(plan, get_default_job_count(run)))
        has_work = bool(plan.pending_trials or plan.has_unsaved_studies)
    can_start = has_work and not is_busy
    # A click can arrive in the same rerun as the invalid value, before the button is disabled.
    if st.button("Start the study", type="primary", key=f"start-{study_type}", disabled=not can_start) and can_start:
        _start_study(run, study_type, options)
        st.rerun()
    st.caption("A job is working on this run." if is_busy else "It runs in the background, and finished fits are kept.")


def render_study_expander(run: LoadedRun, study_type: StudyType, study: Study | None, *, expanded: bool) -> None:
    """Render the form in an expander. If `study` exists already, the form starts with its options."""
    label, defaults = "Run this study", StudyOptions()
    if study:
        results = get_study_results(run, study_type)
        modes = {result.mode for result in results}
        task = next((task for task in TASKS_BY_LABEL.values() if task and modes <= set(MODES_BY_TASK[task])), None)
        is_complete = all(len(result.trials) >= study.seeds for result in results)
        label = "Add seeds to this study" if is_complete else "This study is not finished"
        defaults = StudyOptions(study.seeds, task)
    key, state = f"study-form-{study_type}-{bool(study)}-{run.path.name}", get_session()
    expander = st.expander(label, state.is_study_form_open.get(key, expanded), key=key, on_change="rerun")
    state.is_study_form_open[key] = bool(expander.open)
    if expander.open:
        with expander, catch_user_errors():
            _render_form(run, study_type, defaults)


def _delete_finished_jobs(jobs: list[Job]) -> None:
    for job in jobs:
        if job.status == "done":
            job.delete_record()


def render_latest_job(run: LoadedRun) -> None:
    """Render the latest study job, whether it is running, stopped, or finished and not yet dismissed."""
    jobs = [job for job in list_run_jobs(run.path) if job.arguments[0] == "study"]
    if not jobs:
        return
    if jobs[0].status != "done":
        render_job(jobs[0], "Resume")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        render_job(jobs[0], "Resume")
        st.button("Dismiss", key="dismiss-studies", on_click=_delete_finished_jobs, args=(jobs,))
