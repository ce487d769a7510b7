"""The false alarm rate asked for holds on later data."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.core.scoring import score_run
from monitor.core.times import MONTH
from monitor.training.fit import fit_model
from monitor.training.limits import effective_rows
from monitor.training.settings import Settings
from tests.plants import PERIOD, plant_run


def false_alarm_rate(rows, seed, far=0.01, memory=0.8, change=lambda run: run):
    model = fit_model([change(plant_run(rows, seed, memory=memory))], Settings(far=far))
    return score_run(model, change(plant_run(20_000, seed + 1000, memory=memory))).alarm.mean()


@pytest.mark.parametrize("memory", [0, 0.8, 0.98])
@pytest.mark.parametrize("rows", [400, 3000])
def test_the_rate_holds_from_a_short_history(rows, memory):
    rates = [false_alarm_rate(rows, seed, memory=memory) for seed in range(8)]
    assert np.mean(rates) <= 0.01
    assert np.sort(rates)[-2] <= 0.01


def test_a_long_history_keeps_to_the_rate_and_a_higher_one_sees_more():
    faint, found = plant_run(20_000, 7), []
    faint.values[:, 2] += 0.45 * np.random.default_rng(0).normal(size=20_000)
    for far in (0.001, 0.01, 0.05):
        model = fit_model([plant_run(50_000, 0)], Settings(far=far))
        assert score_run(model, plant_run(20_000, 1000)).alarm.mean() <= far
        found.append(score_run(model, faint).alarm.mean())
    assert 0 < found[0] < found[1] < found[2]


def test_the_rate_holds_with_heavy_tails():
    def bursty(run):
        return replace(
            run, values=run.values + 0.3 * np.random.default_rng(len(run)).standard_t(3, run.values.shape)
        )

    assert false_alarm_rate(10_000, 0, change=bursty) <= 0.01


def test_a_drift_in_the_history_may_go_on():
    run = plant_run(1500, 3)
    run.values[:, 2] += np.arange(1500) / 50
    model = fit_model([run[:500]])
    assert score_run(model, run[500:]).alarm.mean() <= 0.02
    assert any("wander" in line and "temperature" in line for line in model.notes["summary"])


@pytest.mark.parametrize(("rows", "alarmed"), [(slice(700, 800), True), (slice(700, 701), False)])
def test_a_sudden_step_in_a_wandering_channel_is_no_drift(rows, alarmed):
    run = plant_run(1200, 3)
    run.values[:, 2] = 50 + np.random.default_rng(0).normal(size=1200).cumsum()
    model = fit_model([run[:500]])
    run.values[rows, 2] += 12 * run.values[:500, 2].std()
    alarm = score_run(model, run).alarm
    assert model.detector.pooled.regimes[0].doubt[2] > 10
    assert (alarm[710:800] == alarmed).all()
    assert alarm[820:].mean() <= 0.02


def test_the_rate_can_be_given_as_alarms_a_month():
    model = fit_model([plant_run(20_000, 1)], Settings(alarms_per_month=5))
    later = plant_run(3 * MONTH // PERIOD, 2)
    assert sum(event.type == "raised" for event in score_run(model, later).events) <= 15


@pytest.mark.parametrize(("rows", "short"), [(400, True), (3000, False)])
def test_training_says_when_the_history_is_too_short(rows, short):
    summary = " ".join(fit_model([plant_run(rows)]).notes["summary"])
    assert "backtest expects" in summary
    assert ("too short" in summary) == short


def test_effective_rows_match_the_theory():
    noise = np.random.default_rng(0).normal(size=50_000)
    mean_of_ten = np.convolve(noise, np.ones(10), "same")
    assert effective_rows(np.column_stack((noise, mean_of_ten))) == pytest.approx([50_000, 5000], rel=0.15)


def wide_plant(rows, tags=150):
    random = np.random.default_rng(0)
    values = (
        50
        + random.normal(size=(rows, 5)) @ random.normal(size=(5, tags))
        + random.normal(0, 0.3, (rows, tags))
    )
    return replace(plant_run(rows), channels=tuple(f"t{n}" for n in range(tags)), values=values)


def test_an_alarm_clears_soon_however_many_tags_there_are():
    run = wide_plant(3500)
    run.values[3100:3120, 0] += 5
    alarm = score_run(fit_model([run[:3000]]), run[3000:]).alarm
    assert alarm[115] and not alarm[145:].any()


@pytest.mark.parametrize(("tags", "share"), [(8, 0.3), (60, 0.1)])
def test_holes_in_the_history_do_not_narrow_the_limits(tags, share):
    run = wide_plant(4000, tags)
    run.values[:3000][np.random.default_rng(1).random((3000, tags)) < share] = np.nan
    run.values[3900:, 0] += 3
    alarm = score_run(fit_model([run[:3000]]), run[3000:]).alarm
    assert alarm[:900].mean() <= 0.01 and alarm[920:].all()


@pytest.mark.parametrize("rows", [60, 100, 150])
def test_a_scant_history_of_a_slow_plant_is_quiet(rows):
    models = (fit_model([plant_run(rows, seed, memory=0.9)]) for seed in range(12))
    later = [score_run(model, plant_run(2000, 99, memory=0.9)) for model in models]
    assert np.mean([each.alarm for each in later]) <= 0.01
    assert np.mean([each.warning for each in later]) <= 0.03


def test_fewer_rows_than_tags_still_show_a_step():
    run = wide_plant(600)
    run.values[500:, 0] += 3 * run.values[:, 0].std()
    decisions = score_run(fit_model([run[:130]]), run[130:])
    assert not (decisions.alarm | decisions.warning)[:370].any() and decisions.alarm[385:].all()
