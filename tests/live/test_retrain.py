import shutil
from dataclasses import replace

import numpy as np
import pytest

from monitor.data.model_file import load_model
from monitor.live.feeds.waveform_blocks import encode_block
from monitor.training.retrain import hold_out
from tests.live.harness import TOPIC, Daemon, faultwatch, messages_of, wait_until
from tests.plants import plant_run, training_runs, write_csv
from tests.vibration.rigs import RATE, START, names, signal


def test_an_unknown_fault_that_an_engineer_has_named_is_recognised_next_time(
    running, broker, gateway, tmp_path
):
    def episode(seed, asset):
        gateway.publish(messages_of([plant_run(300, seed, "surge", 60, 240, name=asset)], labelled=False))
        wait_until(
            lambda: daemon.request(f"/api/asset?asset={asset}&rows=300")[1].count("2026-01-01T04:59") >= 2
        )
        return max(
            daemon.get(f"/api/alarms?asset={asset}"),
            key=lambda alarm: alarm["raised"] < "2026-01-01T02" < alarm["cleared"],
        )

    model, new = tmp_path / "plant.fw", tmp_path / "new.fw"
    history = [write_csv(run, tmp_path / f"{run.name}.csv") for run in training_runs()]
    faultwatch("train", *history, "-o", model).check_returncode()
    daemon = running(
        Daemon(tmp_path, "--model", model, "--broker", broker.url, "--topic", TOPIC)
    ).wait_ready()
    first = episode(11, "first")
    assert first["diagnosis"] == "unknown"
    assert (
        "has no labelled readings" in faultwatch("retrain", model, "--state", daemon.state, "-o", new).stderr
    )

    daemon.post("/api/verdict", id=first["id"], label="surge")
    result = faultwatch("retrain", model, "--state", daemon.state, "-o", new)
    (line,) = [line for line in result.stdout.splitlines() if "Right name for surge" in line]
    current, retrained = (float(cell.rstrip("%")) for cell in line.split()[-2:])
    assert current == 0 < 70 < retrained

    shutil.copy(new, model)
    daemon.hang_up()
    wait_until(lambda: "INFO reloaded" in daemon.log)
    assert episode(12, "second")["diagnosis"] == "surge"


def test_a_bearings_fault_is_shown_named_and_learned(running, broker, gateway, tmp_path):
    model, new = tmp_path / "bearing.fw", tmp_path / "new.fw"
    np.save(tmp_path / "healthy.npy", signal(windows=30))
    (tmp_path / "manifest.csv").write_text(f"file,sample_rate,rpm\nhealthy.npy,{RATE},1800\n")
    faultwatch(
        "train", tmp_path / "manifest.csv", "--vibration", "--bearing", "6205", "-o", model
    ).check_returncode()
    daemon = running(
        Daemon(tmp_path, "--model", model, "--broker", broker.url, "--topic", TOPIC)
    ).wait_ready()
    gateway.publish([("plant/pump/data", encode_block(START, signal("outer_race", 30)[:, None], RATE, 1800))])
    daemon.wait_for(30)
    view = daemon.get("/api/asset?asset=pump")
    assert view["envelope"]["defects"]["outer_race"] == pytest.approx(3.5848 * 30, rel=0.02)
    assert (
        daemon.metric("defect_score", defect="outer_race")
        == view["vibration"]["defect_scores"]["outer_race"]
        > 1
    )

    daemon.post("/api/verdict", id=view["alarm_id"], label="spalling")
    faultwatch("retrain", model, "--state", daemon.state, "-o", new).check_returncode()
    assert names(signal("outer_race", seed=9), load_model(new))[-1] == "spalling"


def test_held_out_rows_are_new_to_both_models():
    run = replace(plant_run(100), labels=np.array([""] * 10 + ["leak"] * 60 + ["normal"] * 30, object))
    learning, test = hold_out(run, seen_until=run.times[39])
    assert np.flatnonzero(test.labels != "").tolist() == [*range(60, 70), *range(90, 100)]
    assert learning.times.tolist() == run.times[np.r_[10:60, 70:90]].tolist()
