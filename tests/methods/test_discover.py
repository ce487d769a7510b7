import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from monitor.data.model_file import save_model
from monitor.data.tables import read_runs
from monitor.training.discover import discover
from monitor.training.fit import fit_model
from monitor.training.usual import fit_usual
from tests.live.harness import TOPIC, Daemon, Gateway, Mosquitto, messages_of
from tests.plants import plant_model, plant_run, write_csv


@pytest.fixture(scope="module")
def detector():
    return fit_model([plant_run(1500, 1)])


def spells(*faults):
    return [plant_run(300, 10 + number, fault, 100, 180) for number, fault in enumerate(faults)]


@pytest.mark.parametrize("algorithm", ["hierarchical", "k-means"])
@pytest.mark.parametrize(
    ("faults", "groups"),
    [
        ([], []),
        (["leak"], [0]),
        (["leak"] * 6, [0] * 6),
        (["leak", "surge"], [0, 1]),
        (["leak", "surge", "overheat"], [0, 1, 2]),
        (["leak", "surge", "leak", "leak", "overheat"], [0, 1, 0, 0, 2]),
        (["leak", "surge", "overheat"] * 4, [0, 1, 2] * 4),
    ],
)
def test_finds_how_many_causes_there_are(detector, algorithm, faults, groups):
    assert discover(detector, spells(*faults), algorithm).clustering.groups.tolist() == groups


def test_tells_high_from_low_and_says_which_is_which(detector):
    runs = spells(*["surge"] * 6)
    runs[3:] = [replace(run, values=100 - run.values) for run in runs[3:]]
    found = discover(detector, runs, "hierarchical")
    assert found.clustering.groups.tolist() == [0, 0, 0, 1, 1, 1]
    assert [found.describe(group)[0].split(" (")[0] for group in found.groups().values()] == [
        "torque high",
        "torque low",
    ]


def test_groups_only_what_the_model_cannot_name():
    found = discover(plant_model(), spells("leak", "surge", "surge"), "hierarchical")
    assert [episode.truth for episode in found.episodes] == ["surge", "surge"]
    assert [episode.diagnosis for episode in found.known] == ["leak"]


def test_finds_a_second_mode_in_unlabelled_history():
    run = plant_run(3000)
    second = np.arange(3000) % 1000 >= 700
    run = replace(run, values=run.values + np.outer(second, [9, 0, 0, -7, 8, 0, 0, 0]), labels=None)
    (episodes,) = discover(fit_usual([run]), [run], "hierarchical").groups().values()
    np.testing.assert_allclose([episode.rows[0] for episode in episodes], [700, 1700, 2700], atol=10)


def test_its_labels_file_trains_a_model_that_names_the_faults(faultwatch):
    Path("history").mkdir()
    for run in [plant_run(1000, 1), *spells(*["leak", "surge"] * 3)]:
        write_csv(replace(run, labels=None), f"history/{run.name}.csv")
    assert "Groups: 2." in faultwatch("discover", "history", "-o", "labels.csv")
    labels = pd.read_csv("labels.csv")
    labels.assign(label=np.where(labels["channels"].str.startswith("torque high"), "surge", "leak")).to_csv(
        "labels.csv", index=False
    )
    faultwatch("train", "history", "--labels", "labels.csv", "-o", "model")
    tests = [write_csv(plant_run(300, 50, fault), f"{fault}.csv") for fault in ("leak", "surge")]
    assert json.loads(faultwatch("evaluate", "model", *tests, "--json"))["cdr"] > 0.9


def test_reports_agreement_with_true_labels(faultwatch, detector):
    save_model(detector, "model")
    files = [write_csv(run, f"{run.name}.csv") for run in spells("leak", "surge", "leak", "surge")]
    scores = "ARI 1.00, AMI 1.00, NMI 1.00, homogeneity 1.00, completeness 1.00, Fowlkes-Mallows 1.00"
    assert scores in faultwatch("discover", *files, "--model", "model")
    assert "Groups: 3." in faultwatch("discover", *files, "--model", "model", "--groups", 3)
    assert "either DATA" in faultwatch("discover", fails=True)


def test_groups_the_detectable_tennessee_eastman_faults(recordings):
    folder = recordings / "te-long" / "train"
    files = [file for file in sorted(folder.glob("idv*")) if file.name[3:5] not in ("03", "09", "15")]
    found = discover(fit_model(read_runs([folder / "normal.csv.gz"])), read_runs(files), "hierarchical")
    assert found.agreement()["ARI"] >= 0.9


def test_groups_the_unknown_alarms_that_a_daemon_stored(faultwatch, program, tmp_path):
    save_model(plant_model(), "model")
    runs = spells("surge", "leak", "surge")
    with (
        Mosquitto(program("mosquitto"), tmp_path) as broker,
        Gateway(broker) as gateway,
        Daemon(tmp_path, "--model", tmp_path / "model", "--broker", broker.url, "--topic", TOPIC) as daemon,
    ):
        daemon.wait_ready()
        gateway.publish(messages_of(runs, labelled=False))
        daemon.wait_for(900)
        daemon.stop()
    faultwatch("discover", "--state", daemon.state, "--model", "model", "-o", "labels.csv")
    labels = pd.read_csv("labels.csv", index_col="file")["label"].to_dict()
    assert labels == {"surge-10": "group_1", "surge-12": "group_1", "leak-11": "leak"}
    assert "--name" in faultwatch(
        "discover", "--state", daemon.state, "--model", "model", "--name", "x", fails=True
    )
