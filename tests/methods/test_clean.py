from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cleaning import spiked
from monitor.data.tables import read_runs
from monitor.reports.evaluation import evaluate
from monitor.training.clean import clean, principal_component_pursuit
from monitor.training.fit import fit_model
from monitor.training.settings import Settings
from tests.plants import plant_run


@pytest.mark.parametrize("shape", [(200, 50), (50, 200)])
def test_pursuit_recovers_both_parts(shape):
    rng = np.random.default_rng(0)
    low = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1]))
    sparse = (rng.random(shape) < 0.03) * rng.normal(0, 20, shape)
    np.testing.assert_allclose(principal_component_pursuit(low + sparse, 1e-7), (low, sparse), atol=0.01)


def test_spikes_are_mended_and_labelled_faults_stay():
    healthy, faulty = plant_run(5000), plant_run(300, 2, "leak", start=0)
    spoiled = spiked(healthy, 7, 30)
    (cleaned, fault), count = clean([spoiled, faulty])
    spikes, removed = spoiled.values != healthy.values, cleaned.values != spoiled.values
    assert np.quantile(np.abs(cleaned.values - healthy.values)[spikes], 0.95) < 1
    assert removed[spikes].mean() > 0.98 and removed[~spikes].mean() < 0.002
    assert count == pytest.approx(spikes.sum(), rel=0.1)
    np.testing.assert_array_equal(fault.values, faulty.values)
    np.testing.assert_array_equal(fault.labels, faulty.labels)


def test_a_fault_that_nobody_labelled_is_set_aside_whole():
    (cleaned,), _ = clean([replace(plant_run(1000, 1, "overheat", 400, 480), labels=None)])
    assert set(cleaned.labels[400:480]) == {""} and (cleaned.labels == "normal").sum() > 880


def test_switches_modes_and_holes_are_not_outliers():
    run = plant_run(1000)
    run.values[:, 0] = np.arange(1000) % 50 == 0
    run.values[600:, 1] += 100
    run.values[::9, 2] = np.nan
    assert clean([run])[1] < 10


def test_cleaning_wins_back_detection_on_tennessee_eastman(recordings):
    normal, test = (
        read_runs([recordings / "te" / "train" / "d00.csv.gz"])[0],
        read_runs([recordings / "te" / "test"]),
    )
    before = evaluate(fit_model([normal]), test).rates
    after = evaluate(fit_model([spiked(normal, 5, 20)], Settings(clean=True)), test).rates
    assert after.mean_fdr > before.mean_fdr - 0.02 and after.far < 0.02
