"""Run a study in a new interpreter, which takes its request as JSON and returns any UserError as JSON.

`multiprocessing` imports the main script again in each trial's process, which would rerun a user's script that has no
`__main__` guard. Here this module is the main script.
"""

import gc
import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from recsys.core.device import select_device
from recsys.core.errors import Message, UserError, translate_memory_errors
from recsys.parallel.dask import connect_cluster
from recsys.runs.config_resolution import TOPICS_STAGE
from recsys.runs.loaded_run import LoadedRun
from recsys.studies.planning import plan_studies
from recsys.studies.runner import run_studies

USER_ERROR_STATUS = 3  # the interpreter itself exits with 1 and 2
INTERRUPTED_STATUS = 130


class StudyRequest(BaseModel, frozen=True):
    run_directory: Path
    device: str
    study_type: str
    seed_count: int
    only: str | None
    encoders: tuple[str, ...]
    job_count: int | None
    scheduler: str | None


def run_study_in_subprocess(request: StudyRequest) -> None:
    """Block until the study is done, and copy its progress to `sys.stderr`, which a notebook may have replaced.

    Raises:
        UserError: The study raised it. The remedy is preserved.
        subprocess.CalledProcessError: The process failed in any other way.
    """
    # Not `model_dump_json`, which rejects the surrogates of an undecodable path.
    request_json = json.dumps(request.model_dump(), default=str)
    command = [sys.executable, "-X", "utf8", "-m", "recsys.studies.study_process", request_json]
    output = bytearray()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        stdout, stderr = process.stdout, process.stderr
        assert stdout is not None and stderr is not None

        def read_output() -> None:  # concurrently, since a full pipe would block the process
            with suppress(OSError, ValueError):  # an interrupt closes the pipe
                output.extend(stdout.read())

        reader = threading.Thread(target=read_output, daemon=True)
        reader.start()
        while chunk := stderr.read(4096):
            sys.stderr.write(chunk.decode(errors="replace"))
        reader.join()
    if process.returncode == USER_ERROR_STATUS:
        raise UserError(Message.from_dict(json.loads(output.splitlines()[-1])))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


def complete_study(
    run: LoadedRun,
    study_type: str,
    seed_count: int,
    *,
    only: str | None,
    encoders: Sequence[str],
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Fit the trials that a study lacks, in a subprocess. If it lacks none, no process is started."""
    for name in (TOPICS_STAGE, *run.model_names):  # the subprocess opens the run as it is on disk
        run.validate_stage_is_current(name)
    plan = plan_studies(run, [study_type], seed_count, only=only, encoders=encoders)
    if plan.pending_trials or plan.has_unsaved_studies:
        request = StudyRequest(
            run_directory=run.path.resolve(),
            device=str(run.context.device),
            study_type=study_type,
            seed_count=seed_count,
            only=only,
            encoders=tuple(encoders),
            job_count=jobs,
            scheduler=scheduler,
        )
        run_study_in_subprocess(request)


@translate_memory_errors("Close other programs, or fit fewer variants at a time.")
def _run_study(request: StudyRequest) -> None:
    run = LoadedRun(request.run_directory, select_device(request.device))
    plan = plan_studies(run, [request.study_type], request.seed_count, only=request.only, encoders=request.encoders)
    with connect_cluster(request.scheduler) as cluster:
        run_studies(run, plan, request.job_count, cluster=cluster)


def main(request_json: str) -> int:
    """Return the exit status. After a UserError, the last line of standard output is its Message."""
    try:
        _run_study(StudyRequest(**json.loads(request_json)))
    except UserError as error:
        print(f"\n{json.dumps(error.message.to_dict())}")
        return USER_ERROR_STATUS
    except KeyboardInterrupt:
        return INTERRUPTED_STATUS
    finally:
        gc.freeze()  # a last collection over torch's objects takes a second
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
