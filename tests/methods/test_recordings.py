"""The figures that every method must reach on the public recordings. benchmarks/methods.py has all pairs."""

import pytest

from benchmarks.bearings import four_states
from monitor.data.tables import read_runs
from monitor.reports.comparison import run_trial
from monitor.reports.evaluation import evaluate
from monitor.training.fit import fit_model
from monitor.training.method import CLASSIFIERS, PROJECTIONS, Method
from monitor.training.settings import Settings
from monitor.training.splits import split_runs


@pytest.fixture(scope="module")
def five_faults(recordings):
    sides = (sorted((recordings / "te" / side).glob("d0[012467]*")) for side in ("train", "test"))
    return split_runs(*map(read_runs, sides))


@pytest.mark.parametrize(
    ("projection", "classifier"), list(zip(PROJECTIONS, (*CLASSIFIERS, "centre"), strict=True))
)
def test_five_tennessee_eastman_faults(five_faults, projection, classifier):
    rates = run_trial(five_faults, Settings(method=Method(projection, classifier))).evaluation.rates
    assert rates.mean_fdr >= 0.9 and rates.far <= 0.05 and rates.cdr() >= 0.7


def test_keca_names_the_four_bearing_states(recordings):
    assert four_states(Method("keca"), bearing=None) >= 0.95


@pytest.mark.parametrize(("name", "files"), [("keca", "d00*"), ("kpca", "d*")])
def test_a_kernel_statistic_keeps_the_false_alarm_rate(recordings, name, files):
    history = read_runs(sorted((recordings / "te" / "train").glob(files)))
    later = read_runs(sorted((recordings / "te-long" / "test").glob("normal*")))
    assert evaluate(fit_model(history, Settings(method=Method(name))), later).rates.far <= 0.01
