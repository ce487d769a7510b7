"""Weak faults, and names that can be trusted."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from monitor.core.errors import InputError
from monitor.core.scoring import score_run
from monitor.reports.evaluation import evaluate
from monitor.training.fit import fit_model
from monitor.training.settings import Settings
from tests.plants import plant_model, plant_run, training_runs


def shifted(rows, seed, label, shifts, start=0):
    """`shifts` are added to the channels from row `start`."""
    run = plant_run(rows, seed)
    run.values[start:] += shifts
    run.labels[start:] = label
    return run


def names_given(model, run):
    decisions = score_run(model, run)
    return np.array(model.names)[decisions.diagnosis[decisions.alarm & (run.labels != "normal")]]


def test_a_fault_never_seen_is_detected_and_called_unknown():
    names = names_given(plant_model(), plant_run(600, 5, "surge"))
    assert len(names) > 390
    assert (names == "unknown").mean() > 0.95


def test_a_model_of_normal_data_alone_detects():
    model = fit_model([replace(plant_run(1000, 1), labels=None)])
    assert model.names == ("unknown",)
    assert evaluate(model, [plant_run(600, 5, "leak")]).rates.fdr() > 0.98


def test_a_weak_fault_gets_a_probe_only_where_the_history_can_calibrate_one():
    foul = 0.2 * np.array([1, -1, 1, 0, 0, -1, 0, 0])
    later = [shifted(1500, 5, "fouling", foul, start=300), plant_run(10_000, 6)]
    long = fit_model([plant_run(10_000, 1), shifted(1500, 2, "fouling", foul)])
    rates = evaluate(long, later).rates
    assert [probe.fault for probe in long.detector.probes] == ["fouling"]
    assert min(rates.fdr(), rates.cdr()) > 0.9
    assert rates.far <= 0.01
    assert evaluate(fit_model([plant_run(10_000, 1)]), later).rates.fdr() < rates.fdr() - 0.15
    assert not fit_model([plant_run(150, 1), shifted(150, 2, "fouling", foul)]).detector.probes


def test_a_fault_with_phases_has_a_centre_for_each():
    def choke(seed):
        run = shifted(600, seed, "choke", 0, start=100)
        run.values[100:140, 1] += 5
        run.values[140:, 6] -= 5
        return run

    model = fit_model([*training_runs(), choke(4)])
    assert np.diff(model.namer.shapes.firsts)[model.namer.centres.index("choke")] > 1
    assert (names_given(model, choke(5)) == "choke").mean() > 0.97


def twins(seed, rows):
    """Two faults that differ very little."""
    shift = np.eye(8)[2] * 4
    return [shifted(rows, seed, "a", shift), shifted(rows, seed + 1, "b", shift + np.eye(8)[4] * 0.12)]


def test_probabilities_are_calibrated_and_doubt_is_marked():
    model = fit_model([plant_run(2000, 1), *twins(2, 1500)])
    runs = [run for seed in range(10, 30, 2) for run in twins(seed, 200)]
    scored = [(run, score_run(model, run)) for run in runs]
    right = np.concatenate([(np.array(model.names)[d.diagnosis] == run.labels)[d.alarm] for run, d in scored])
    confidence = np.concatenate([d.confidence[d.alarm] for _, d in scored])
    assert 0.55 < right.mean() < 0.9
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.1)
    np.testing.assert_allclose(scored[0][1].probabilities[20:].sum(axis=1), 1)
    assert any(event.needs_review for _, d in scored for event in d.events if event.type == "diagnosed")


def test_costs_tip_a_close_decision():
    history = [plant_run(2000, 1), *twins(2, 1500)]
    wary = fit_model(history, Settings(costs={"b": {"a": 100, "unknown": 100}}))
    assert (names_given(wary, twins(10, 300)[0]) == "b").mean() > 0.9
    with pytest.raises(InputError, match="'c'"):
        fit_model(history, Settings(costs={"c": {"a": 2}}))


@pytest.mark.parametrize("rows", [10, 25, 60])
def test_a_fault_with_few_examples_names_itself_and_lends_its_name_to_no_other(rows):
    examples = plant_run(100 + rows, 2, "leak", 100), plant_run(100 + rows, 3, "overheat", 100)
    model = fit_model([plant_run(3000, 1), *examples])
    for fault in ("leak", "overheat"):
        assert (names_given(model, plant_run(600, 5, fault)) == fault).mean() > 0.95
    for column, size in product((1, 4, 5, 6, 7), (-10, -3, 3, 10)):
        stranger = shifted(400, 5, "other", size * np.eye(8)[column], start=100)
        assert (names_given(model, stranger) == "unknown").mean() > 0.95
