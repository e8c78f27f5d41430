"""`recsys study` and `Run.study` on studies that are finished or nearly finished."""

import json
import subprocess
import sys

import pytest

import recsys
from recsys.cli.entry_point import main
from tests.studies.fake_trials import write_fake_trials


def build_study_command(run, output_path):
    return ["study", str(run.path), "baselines", "--seeds=1", "--only=rating", "--out", str(output_path)]


def test_study_command_prints_and_exports_finished_study(run_copy, tmp_path, capsys):
    write_fake_trials(run_copy, "baselines", {"hnner": 0.5}, default_scale=1, seed_count=1, only="rating")
    assert main(build_study_command(run_copy, tmp_path / "table.json")) == 0
    stdout = capsys.readouterr().out
    assert "SAFMR (reconstruction)" in stdout
    assert "A measurable gain" in stdout
    assert "Ranking" not in stdout
    exported = json.loads((tmp_path / "table.json").read_text(encoding="utf-8"))["variants"]
    assert [row["variant"] for row in exported] == run_copy.study("baselines", 1, "rating").variant.tolist()


def test_study_command_fails_when_output_format_is_unsupported(run_copy, tmp_path):
    assert main(build_study_command(run_copy, tmp_path / "table.pdf")) == 2


def test_run_study_fits_missing_trial_when_script_has_no_main_guard(run_copy, tmp_path):
    write_fake_trials(run_copy, "baselines", {"bias": None}, default_scale=1, seed_count=1, only="rating")
    script = tmp_path / "script.py"
    script.write_text(f"import recsys\nrecsys.load({str(run_copy.path)!r}).study('baselines', 1, 'rating')")
    subprocess.run([sys.executable, script], check=True)
    table = run_copy.study("baselines", 1, "rating").set_index("variant")
    assert table.rmse["bias"] == pytest.approx(run_copy.evaluate().set_index("model").rmse["bias"])


def test_run_study_raises_when_study_type_is_unknown(run):
    with pytest.raises(recsys.UserError, match="'nothing'"):
        run.study("nothing")
