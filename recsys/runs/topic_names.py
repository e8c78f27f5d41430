"""Custom names for a run's topics, stored as one file for each topic."""

from contextlib import suppress
from pathlib import Path

from recsys.core.errors import UserError
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.work import write_work_file

MAX_TOPIC_NAME_LENGTH = 80


def _get_names_directory(run: LoadedRun) -> Path:
    # Keyed by the topic model, so that names do not carry over to retrained topics.
    return run.path / "work" / "topic-names" / run.topics_fingerprint


def load_topic_names(run: LoadedRun) -> list[str]:
    """Return each topic's custom name, or else its default. Undecodable bytes of a damaged file are dropped."""
    custom_names = {}
    for path in _get_names_directory(run).glob("*.txt"):
        with suppress(OSError):
            custom_names[path.stem] = path.read_text(encoding="utf-8", errors="ignore").replace("\0", "")
    default_names = run.context.topics.default_names
    return [custom_names.get(str(topic)) or default_name for topic, default_name in enumerate(default_names, 1)]


def rename_topic(run: LoadedRun, topic: int, name: str) -> None:
    """Name the topic with the 1-based number `topic`. An empty `name` restores the default."""
    name = " ".join(name.split())
    if not 1 <= topic <= run.context.topics.topic_count:
        raise UserError(f"There is no topic {topic}. This run has {run.context.topics.topic_count}.")
    if len(name) > MAX_TOPIC_NAME_LENGTH:
        raise UserError(f"A topic's name may have {MAX_TOPIC_NAME_LENGTH} characters, and this one has {len(name)}.")
    write_work_file(run, _get_names_directory(run) / f"{topic}.txt", name.encode())
