"""The figures that the detector must hold on the public recordings, with default settings."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import cases
from benchmarks.cases import LONG, SHORT
from monitor.core.scoring import score_run
from monitor.reports.evaluation import evaluate

pytestmark = pytest.mark.usefixtures("recordings")


@pytest.mark.parametrize(
    ("history", "test", "fdr"),
    [(SHORT, "te/test", 0.86), (SHORT, "te-long/test", 0.86), (LONG, "te-long/test", 0.97)],
)
def test_tennessee_eastman(history, test, fdr):
    rates = evaluate(cases.model_of(history), cases.runs_in(test)).rates
    assert rates.mean_fdr >= fdr
    assert rates.far <= 0.01
    assert rates.cdr() >= 0.95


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


def test_skab():
    f1, far = cases.skab()
    assert f1 >= 0.78
    assert far <= 0.135


def test_a_real_plant():
    (before, _), (during, blamed), _ = cases.real_plant()
    assert before <= 0.1
    assert during >= 0.5
    assert "tag100" in blamed
