import pytest

from recsys import UserError
from recsys.studies.study_process import StudyRequest, run_study_in_subprocess


@pytest.mark.integration
def test_subprocess_returns_user_error_with_remedy(tmp_path):
    directory = tmp_path / "café"
    directory.mkdir()
    (directory / "manifest.json").write_text("{")
    request = StudyRequest(
        run_directory=directory,
        device="cpu",
        study_type="fusion",
        seed_count=1,
        only=None,
        encoders=(),
        job_count=None,
        scheduler=None,
    )
    with pytest.raises(UserError) as error:
        run_study_in_subprocess(request)
    assert error.value.message.text.startswith(f"The run in {directory} is damaged")
    assert error.value.remedy.action == "retrain"
