"""`train`, `score` and `evaluate`, as a user calls them."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.data.model_file import load_model
from tests.plants import CHANNELS, plant_run, training_runs, write_csv


def call(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    (folder / "history").mkdir()
    for run in training_runs():
        write_csv(run, folder / "history" / f"{run.name}.csv")
    write_csv(plant_run(300, 7, "leak"), folder / "later.csv")
    write_csv(replace(plant_run(100), labels=None), folder / "bare.csv")
    write_csv(plant_run(600)[::10], folder / "slow.csv")
    (folder / "periods.csv").write_text("start,end\n2026-01-01 00:10,2026-01-01 00:20")
    (folder / "fine.toml").write_text("far = 0.1")
    (folder / "typo.toml").write_text("fra = 0.1")
    assert (
        "It names 2 faults: leak, overheat" in call("train", folder / "history", "-o", folder / "m.fw").stdout
    )
    return folder


def test_score_writes_a_row_for_each_row_and_agrees_with_evaluate(folder):
    out, events = folder / "out.csv", folder / "events.jsonl"
    call("score", folder / "m.fw", folder / "later.csv", "-o", out, "--probabilities", "--events", events)
    assert out.read_text().startswith("file,timestamp,state,alarm,score,diagnosis,confidence,top_channels,")
    table = pd.read_csv(out)
    assert table.iloc[0, :4].tolist() == ["later.csv", "2026-01-01T00:00:00Z", "warming", 0]
    last = table.iloc[-1]
    assert (len(table), last.state, last.diagnosis, last.p_leak) == (300, "alarm", "leak", last.confidence)
    assert last.top_channels.split("|")[0] == "flow"
    raised = json.loads(events.read_text().splitlines()[0])
    assert (raised["type"], raised["timestamp"]) == ("raised", table.timestamp[table.alarm.argmax()])

    figures = json.loads(call("evaluate", folder / "m.fw", folder / "later.csv", "--json").stdout)
    assert (figures["far"], figures["mean_fdr"]) == (table.alarm[:100].mean(), table.alarm[100:].mean())
    assert figures["faults"]["leak"]["delay"] == table.alarm[100:].argmax()
    assert f"{figures['mean_fdr']:.1%}" in call("evaluate", folder / "m.fw", folder / "later.csv").stdout


def test_score_says_what_it_could_not_see(folder, tmp_path):
    run = plant_run(300, 7)
    run.values[100:, 0] = run.values[100, 0]
    said = call("score", folder / "m.fw", write_csv(run, tmp_path / "a.csv"), "-o", tmp_path / "out").stderr
    assert f"{CHANNELS[0]} (frozen)" in said
    run.values[:] = float("nan")
    said = call("score", folder / "m.fw", write_csv(run, tmp_path / "a.csv"), "-o", tmp_path / "out").stderr
    assert "0 are alarmed and 300 blind" in said


def test_score_keeps_the_sentinels_of_training(folder, tmp_path):
    call("train", folder / "bare.csv", "--missing", -9999, "-o", tmp_path / "m.fw")
    run = plant_run(100, 7)
    run.values[50:60, 0] = -9999
    said = call("score", tmp_path / "m.fw", write_csv(run, tmp_path / "a.csv"), "-o", tmp_path / "out").stderr
    assert "took 10 cells as missing: '-9999' 10" in said


def test_a_missing_folder_is_found_before_training(folder):
    assert "Learning" not in call("train", folder / "bare.csv", "-o", folder / "nowhere" / "m.fw").stderr


def test_a_failed_write_names_its_target_and_keeps_the_old_file(folder, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    out = tmp_path / "out.csv"
    out.write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    assert f"{out}: No space left" in call("score", folder / "m.fw", folder / "later.csv", "-o", out).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_names_stay_text(tmp_path):
    channels, label = ('=cmd, "x"', *CHANNELS[1:]), "@[red]leak"
    for run in (plant_run(500, 1), plant_run(300, 2, "leak")):
        run.labels[run.labels == "leak"] = label
        path = write_csv(replace(run, channels=channels), tmp_path / f"{run.name}.csv")
    call("train", tmp_path, "-o", tmp_path / "m.fw")
    assert label in call("evaluate", tmp_path / "m.fw", path).stdout
    call("score", tmp_path / "m.fw", path, "-o", tmp_path / "out.csv")
    last = pd.read_csv(tmp_path / "out.csv").iloc[-1]
    assert (last.diagnosis, last.top_channels.split("|")[0]) == (f"'{label}", f"'{channels[0]}")


def test_flags_override_the_settings_file(folder, tmp_path):
    (tmp_path / "s.toml").write_text(
        '\ufefffar = 0.05\nsmoothing = 0.3\n[method]\nprojection = "pca"\ndimension = 3'
    )
    call(
        "train",
        folder / "bare.csv",
        "-o",
        tmp_path / "m.fw",
        "--settings",
        tmp_path / "s.toml",
        "--far",
        0.02,
    )
    settings = load_model(tmp_path / "m.fw").notes["settings"]
    assert (settings["far"], settings["smoothing"], settings["method"]["dimension"]) == (0.02, 0.3, 3)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nothing.csv -o new.fw", "nothing.csv"),
        ("train bare.csv -o nowhere/new.fw", "no folder nowhere"),
        ("train bare.csv -o bare.csv", "also an input"),
        ("train history -o history/leak-2.csv", "also an input"),
        ("train bare.csv -o new.fw --far 5", "far"),
        ("train bare.csv -o new.fw --far nan", "far"),
        ("train bare.csv -o new.fw --far 0.1 --alarms-per-month 1", "not both"),
        ("train bare.csv -o new.fw --settings typo.toml", "fra"),
        ("score later.csv later.csv -o new.csv", "not a faultwatch model"),
        ("score m.fw later.csv -o m.fw", "also an input"),
        ("score m.fw later.csv --exclude periods.csv -o periods.csv", "also an input"),
        ("train bare.csv --settings fine.toml -o fine.toml", "also an input"),
        ("train bare.csv --settings absent.toml -o new.fw", "absent.toml: No such file"),
        ("score m.fw later.csv -o new.csv --events new.csv", "the same file"),
        ("score m.fw slow.csv -o new.csv", "every 600 s"),
        ("evaluate m.fw bare.csv", "no labels"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(folder, monkeypatch, command, message):
    monkeypatch.chdir(folder)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    result = call(*command.split())
    assert result.exit_code != 0
    assert message in result.stderr
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before
