"""The figures that the detector must hold on the public recordings, with default settings."""

from dataclasses import replace
from statistics import fmean, geometric_mean, median

import numpy as np
import pytest

from benchmarks import cases, changes, cleaning, field
from benchmarks.cases import LONG, SHORT
from monitor.core.scoring import score_run
from monitor.reports.evaluation import evaluate
from monitor.training.fit import fit_model

pytestmark = pytest.mark.usefixtures("recordings")


@pytest.mark.parametrize(
    ("history", "test", "fdr"),
    [(SHORT, "te/test", 0.865), (SHORT, "te-long/test", 0.865), (LONG, "te-long/test", 0.97)],
)
def test_tennessee_eastman(history, test, fdr):
    rates = evaluate(cases.model_of(history), cases.runs_in(test)).rates
    assert rates.mean_fdr >= fdr
    assert rates.far <= 0.01
    assert rates.cdr() >= 0.97


def test_faults_left_out_of_training_are_unknown():
    unknown, fdr = cases.left_out(SHORT, "te/test")
    assert unknown >= 0.65
    assert fdr >= 0.93


@pytest.mark.parametrize("history", [SHORT, LONG])
def test_an_alarm_ends_soon_after_its_fault(history):
    assert all(0 < rows <= 15 for rows in cases.recovery(history))


@pytest.mark.parametrize("history", [SHORT, LONG])
def test_no_single_dead_channel_raises_false_alarms(history):
    (run,) = (run for run in cases.runs_in("te/test") if run.labels[-1] == "normal")
    for dead in np.eye(len(run.channels), dtype=bool):
        without = replace(run, values=np.where(dead, np.nan, run.values))
        assert score_run(cases.model_of(history), without).alarm.mean() <= 0.02


def test_three_dead_channels():
    far, fdr = cases.dead_channels(SHORT, "te/test", trials=4).T
    assert far.max() <= 0.02
    assert fdr.min() >= 0.9


@pytest.mark.parametrize("history", [SHORT, LONG])
def test_rounded_values_raise_no_more_alarms(history):
    assert cases.rounded(history, "te/test").far <= 0.01


@pytest.mark.parametrize(("rows", "blank", "least"), [(120, 0, 0.7), (3000, 0.2, 0.97)])
def test_a_poor_history_keeps_to_the_false_alarm_rate(rows, blank, least):
    far, _, fdr = cases.short_history(rows, blank, trials=3)
    assert far <= 0.01
    assert fdr >= least


def test_few_examples_of_a_fault_lend_few_names():
    right, wrong, lent = cases.few_examples(60)
    assert right >= 0.75
    assert wrong <= 0.02
    assert lent <= 0.2


def test_skab():
    f1, far = cases.skab()
    assert f1 >= 0.79
    assert far <= 0.11


def test_a_real_plant():
    (before, _), (during, blamed), _ = cases.real_plant()
    assert before <= 0.1
    assert during >= 0.5
    assert "tag100" in blamed


def test_spikes_in_the_history_cost_little():
    normal, *faults = cases.runs_in("te/train")
    rates = evaluate(fit_model([cleaning.spiked(normal, 8, 20), *faults]), cases.runs_in("te/test")).rates
    assert rates.mean_fdr >= 0.855
    assert rates.far <= 0.01


@pytest.mark.parametrize("rows", [slice(420), slice(80, None)])
def test_the_false_alarm_rate_does_not_hang_on_which_normal_rows_were_exported(rows):
    normal, *faults = cases.runs_in("te/train")
    assert evaluate(fit_model([normal[rows], *faults]), cases.runs_in("te-long/test")).rates.far <= 0.01


def test_the_trial_on_eight_plants():
    results = [field.trial(plant) for plant in field.plants()]
    whole = field.overall(results)
    assert np.isfinite(whole.found_at).all()
    assert geometric_mean(result.typical_size for result in results) <= 1.7
    assert sum(whole.first) >= 97
    assert whole.false_share <= 0.01
    assert max(result.false_share for result in results) <= 0.025
    assert whole.false_alarms <= 4
    assert sum(whole.held) >= 11
    assert fmean(whole.stated_well) >= 0.85


@pytest.mark.parametrize(
    ("watch", "usual", "least"), [(changes.on_other_engines, 50, 1), (changes.on_their_own_baselines, 90, 40)]
)
def test_every_engine_alarms_before_it_fails(watch, usual, least):
    flights, early = watch()
    assert median(flights) >= usual
    assert min(flights) >= least
    assert fmean(early) <= 0.01


def test_an_accepted_turbine_is_quiet_and_still_watched():
    before, rest, earlier, stepped = changes.accepted_turbine()
    assert before >= 0.5
    assert rest <= 0.1
    assert earlier <= 0.02
    assert stepped >= 0.95


def test_a_well_that_loses_production_is_reported():
    _, decisions = changes.well(15)
    assert (decisions.warning | decisions.alarm)[-300:].all()


def test_a_well_blames_the_pressure_that_fell():
    model, decisions = changes.well(6)
    assert model.channels[np.bincount(decisions.top_channels[decisions.alarm, 0]).argmax()] == "P-JUS-CKGL"
