import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import recsys
from recsys import UserError
from recsys.cli.entry_point import main
from recsys.explain.record import Explanation
from recsys.export import FORMATS


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch, sample):
    """A function that runs a command in a directory with reviews.csv, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    sample.reviews.to_csv("reviews.csv", index=False)

    def run_command(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run_command


def read_table(path):
    return pd.read_csv(path, dtype={"user_id": str, "item_id": str}, keep_default_na=False)


def test_inspect_counts_rows_and_duplicates(run_cli, sample):
    duplicate = sample.reviews.head(1).assign(item_id="variant")
    pd.concat([sample.reviews, sample.reviews.head(2), duplicate]).to_csv("reviews.csv", index=False)
    profile = json.loads(run_cli("inspect", "reviews.csv", "--json")[1])
    assert (profile["rows"], profile["users"], profile["copied_reviews"]) == (len(sample.reviews) + 1, 60, 1)
    assert list(profile["dropped"].values()) == [2]
    assert "mean_rating" in run_cli("inspect", "reviews.csv")[1]


def test_inspect_words_remedies_as_flags(run_cli, sample):
    reviews = sample.reviews.copy()
    reviews.loc[reviews.index[::3], "text"] = "Die Qualität der Tür ist sehr gut und ich bin zufrieden."
    reviews.to_csv("de.csv", index=False)
    notes = json.loads(run_cli("inspect", "de.csv", "--json")[1])["notes"]
    assert any("--encoder" in note for note in notes)
    assert run_cli("inspect", "de.csv")[1].endswith("".join(f"\n{note}\n" for note in notes))


def test_train_words_logged_remedies_as_flags(run_cli, sample):
    sample.reviews.drop(columns="text").groupby("user_id").head(2).to_csv("short.csv", index=False)
    status, _, errors = run_cli("train", "short.csv", "--out=run", "--models=bias", "--split=last")
    assert status == 0
    assert "--split random" in errors


def test_train_forwards_its_flags(run_cli):
    flags = ["--split", "random", "--seed", 3, "--sample", 30, "--set", "topics.most=2", "--set", "ease.penalties=[7]"]
    status, output, _ = run_cli("train", "reviews.csv", "--out", "run", "--models", "Ease,bias", *flags)
    assert status == 0
    assert "ndcg@10" in output
    manifest = json.loads(Path("run/manifest.json").read_bytes())
    assert (manifest["split"], manifest["seed"], manifest["configs"]["ease"]["penalties"]) == ("random", 3, [7])
    run_cli("recommend", "run", "--out", "top.csv", "--top", 2)
    assert len(read_table("top.csv")) == 60


def test_predict_keeps_order_and_labels_modes_and_fallbacks(run_cli, run):
    user_id, item_id = run.data.user_ids[0], run.data.item_ids[0]
    pairs = pd.DataFrame(
        {"user_id": [user_id, "007", user_id], "item_id": [item_id, item_id, "NA"], "text": ["It leaks.", "", ""]}
    )
    pairs.to_csv("pairs.csv", index=False)
    assert run_cli("predict", run.path, "pairs.csv", "--out", "out.csv")[0] == 0
    table = read_table("out.csv")
    pd.testing.assert_frame_equal(table[["user_id", "item_id"]], pairs[["user_id", "item_id"]])
    assert list(table["mode"]) == ["review-given", "history-only", "history-only"]
    assert list(table.fallback) == ["", "unknown user", "unknown item"]


def test_evaluate_matches_scikit_learn_on_predict_output(run_cli, run):
    reported = {(row["model"], row["mode"]): row for row in json.loads(run_cli("evaluate", run.path, "--json")[1])}
    test_rows = run.data.reviews.query("split == 'test'")
    for mode, rows in {
        "history-only": test_rows.drop(columns="text"),
        "review-given": test_rows[test_rows.text != ""],
    }.items():
        rows.to_csv("pairs.csv", index=False)
        run_cli("predict", run.path, "pairs.csv", "--out", "out.csv")
        table = read_table("out.csv")
        assert list(table.columns) == ["user_id", "item_id", "prediction", "mode"]
        row = reported["hnner", mode]
        assert row["rmse"] == pytest.approx(root_mean_squared_error(rows.rating, table.prediction), abs=1e-4)
        assert row["mae"] == pytest.approx(mean_absolute_error(rows.rating, table.prediction), abs=1e-4)
    assert reported["dlur", "ranking"]["hr@20"] == reported["dlur", "ranking"]["retriever_recall"]


def test_explain_writes_explanation_as_json(run_cli, run):
    row = run.data.reviews.iloc[0]
    run_cli("explain", run.path, "--user", row.user_id, "--item", row.item_id, "--out", "e.json")
    assert Explanation.model_validate_json(Path("e.json").read_bytes()) == run.explain(row.user_id, row.item_id)


@pytest.mark.parametrize("command", ["explain", "findings", "cases", "report"])
def test_export_omits_user_ids_only_with_hide_users(run_cli, run_copy, tmp_path, command):
    row = run_copy.data.reviews.query("text != ''").iloc[0]
    run_copy.save_case(run_copy.explain(row.user_id, row.item_id), "Worth a look")
    subject = {"explain": ["--user", row.user_id, "--item", row.item_id], "findings": ["--item", row.item_id]}
    suffix = "html" if command == "report" else "json"
    for hide_flags in ([], ["--hide-users"]):
        assert run_cli(command, run_copy.path, *subject.get(command, []), "--out", f"out.{suffix}", *hide_flags)[0] == 0
        content = (tmp_path / f"out.{suffix}").read_text(encoding="utf-8")
        assert run_copy.data.items.title[row.item_id] in content
        assert run_copy.manifest.data_sha256 in content
        assert ("user-0" in content) == (not hide_flags)


def test_cases_reads_pairs_file(run_cli, run, tmp_path):
    run.data.reviews.head(2).to_csv("pairs.csv", index=False)
    run_cli("cases", run.path, "pairs.csv", "--out", "cases.json")
    assert len(json.loads((tmp_path / "cases.json").read_bytes())["cases"]) == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train absent.csv --out run", "absent.csv"),
        ("train reviews.csv --out run --columns rating=Stars", "no column 'Stars'"),
        ("train reviews.csv --out run --models hnner,gpt", "no model 'gpt'"),
        ("train reviews.csv --out run --preset huge", "no preset 'huge'"),
        ("train reviews.csv --out run --set hnner.dropout=2", "hnner.dropout"),
        ("train reviews.csv --out run --set hnner.droput=0.2", "no setting hnner.droput"),
        ("train reviews.csv --out run --set dropout=0.2", "NAME.FIELD"),
        ("train reviews.csv --out run --config absent.toml", "absent.toml"),
        ("train reviews.csv --out run --device tpu", "no device 'tpu'"),
        ("train reviews.csv --out run --split column", "needs a column"),
        ("train reviews.csv --out reviews.csv --models bias", "Cannot write"),
        ("train reviews.csv --out aux", "Windows reserves the name aux"),
        ("train reviews.csv --out LONG", "too long"),
        ("train reviews.csv --out new/LONG", "may have 255 bytes"),
        ("train reviews.csv --out run --encoder LONG", "too long"),
        ("inspect ~$reviews.xlsx", "Cannot read ~$reviews.xlsx"),
        ("evaluate LONG", "too long"),
        ("app LONG", "too long"),
        ("app nowhere --port 0", "--port must be"),
        ("download --out data", "--out needs the name"),
        ("recommend RUN --out LONG.csv", "too long"),
        ("study RUN fusion --seeds 0 --encoders some/model", "only to the hyperparameters study"),
        ("study RUN fusion --seeds 0 --overwrite", "applies to the file given with --out"),
        ("study RUN fusion --only ranking", "Omit --only."),
        ("evaluate RUN --sheet Reviews", "Use --on, or omit --sheet."),
        ("train reviews.csv --out RUN --models bias --seed 1", "use --overwrite."),
        ("evaluate nowhere", "no run in nowhere"),
        ("app nowhere", "no run in nowhere"),
        ("predict RUN reviews.csv --out p.csv --model dlur", "model that rates"),
        ("predict RUN reviews.csv --out reviews.csv", "would overwrite"),
        ("recommend RUN --out r.csv --model bias", "model that ranks"),
        ("recommend RUN --out r.csv --top 0", "at least 1"),
        ("findings RUN --item nothing --out f.html", "no item nothing"),
        ("cases RUN --out c.html", "no saved case"),
        ("report RUN --out r.xlsx", ".html, .docx"),
        ("explain RUN --user u --item i --out e.pdf", ".xlsx"),
    ],
)
def test_user_error_prints_one_line_and_returns_2(run_cli, run, tmp_path, command, cause):
    command = command.replace("LONG", "x" * 300)
    status, _, errors = run_cli(*(run.path if token == "RUN" else token for token in command.split()))
    assert status == 2
    assert cause in errors
    assert errors.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["reviews.csv"]


@pytest.mark.integration
def test_train_names_encoder_when_download_fails(sample, tmp_path):
    sample.reviews.to_csv(tmp_path / "reviews.csv", index=False)
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        hub_variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed_socket.getsockname()[1]}",
            "HF_HOME": str(tmp_path / "hub"),
        }
        command = [sys.executable, "-m", "recsys", "train", "reviews.csv", "--out", "run", "--encoder", "some/model"]
        result = subprocess.run(command, cwd=tmp_path, env=os.environ | hub_variables, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith("recsys: The encoder 'some/model' could not be loaded or downloaded")
    assert not (tmp_path / "run").exists()


def test_predict_preserves_emoji_in_ascii_locale(run, tmp_path):
    (tmp_path / "pairs.csv").write_text("user_id,item_id\n👍é,x\n", encoding="utf-8")
    command = [sys.executable, "-m", "recsys", "predict", run.path, "pairs.csv", "--out", "out.csv", "--model", "bias"]
    locale_variables = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(command, cwd=tmp_path, env=os.environ | locale_variables, check=True)
    assert read_table(tmp_path / "out.csv").user_id[0] == "👍é"


@pytest.mark.parametrize("suffix", FORMATS)
def test_export_replaces_foreign_file_only_with_overwrite(run_cli, demo, suffix):
    path = Path(f"out.{suffix}")
    if suffix == "xlsx":
        pd.DataFrame({"rating": [5]}).to_excel(path, sheet_name="Report")
    else:
        path.write_text("user_id,item_id,rating\r\nann,mug,5\r\n")
    content = path.read_bytes()
    command = ["explain", demo.path, "--user=user-0001", "--item=item-0155", "--out", path]
    status, _, errors = run_cli(*command)
    assert (status, "--overwrite" in errors, path.read_bytes()) == (2, True, content)
    with pytest.raises(UserError, match="did not write it"):
        demo.export(demo.explain("user-0001", "item-0155"), path)
    assert run_cli(*command, "--overwrite")[0] == 0
    assert path.read_bytes() != content
    assert run_cli(*command)[0] == 0


def test_table_output_replaces_earlier_table_but_not_reviews(run_cli, demo):
    assert run_cli("recommend", demo.path, "--user=nobody", "--out=reviews.csv")[0] == 2
    assert run_cli("recommend", demo.path, "--user=nobody", "--out=out.csv")[0] == 0
    pd.read_csv("out.csv").to_csv("pairs.csv")
    assert run_cli("predict", demo.path, "pairs.csv", "--out=out.csv")[0] == 0
    assert run_cli("recommend", demo.path, "--user=user-0001", "--out=out.csv")[0] == 0


def test_predict_labels_in_sample_rows(run_cli, demo):
    pairs = demo.data.reviews.groupby("split").head(1)
    pairs.to_csv("pairs.csv", index=False)
    for _ in range(2):  # the second command must recognise the first one's file
        status, _, errors = run_cli("predict", demo.path, "pairs.csv", "--out=out.csv")
        assert status == 0
        assert "The model was trained on 1 row," in errors
    assert Path("out.csv").read_bytes().startswith(b"user_id,item_id,prediction,mode,in_sample\r\n")
    assert read_table("out.csv").in_sample.tolist() == (pairs.split == "train").tolist()


def test_train_reports_config_file_when_nested_too_deeply(run_cli):
    Path("deep.toml").write_text(f"[ease]\npenalties = {'[' * 5000}{']' * 5000}")
    status, _, errors = run_cli("train", "reviews.csv", "--out=run", "--config=deep.toml")
    assert status == 2
    assert "deep.toml: its arrays or tables are nested too deeply" in errors


def test_command_reports_memory_error(run_cli):
    with patch("recsys.api.LoadedRun", side_effect=MemoryError):
        status, _, errors = run_cli("evaluate", "run")
    assert status == 2
    assert errors.startswith("recsys: ReviewLens ran out of memory.")


def test_command_propagates_unexpected_error(run_cli):
    with patch("recsys.api.LoadedRun", side_effect=RuntimeError("a bug")), pytest.raises(RuntimeError, match="a bug"):
        run_cli("evaluate", "run")


@pytest.mark.slow
@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced address space limit")
@pytest.mark.parametrize("setting", ["dlur.embedding_size=1000000000", "mf.factors=[1000000000]"])
def test_train_reports_memory_error_when_size_exceeds_limit(sample, tmp_path, setting):
    sample.reviews.drop(columns="text").to_csv(tmp_path / "reviews.csv", index=False)
    command = ["sh", "-c", 'ulimit -v 16000000; exec "$@"', "sh", sys.executable, "-m", "recsys", "train"]
    command += ["reviews.csv", "--out=run", "--device=cpu", f"--models=bias,{setting.split('.')[0]}", "--set", setting]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "Traceback" not in result.stderr
    assert "ran out of memory. Lower any size in the settings" in result.stderr
    assert recsys.load(tmp_path / "run").model_names == ["bias"]
