"""Slow damage is never silent."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.core.errors import InputError
from monitor.core.scoring import score_run
from monitor.training.fit import fit_model
from monitor.training.sensitivity import sensitivity
from monitor.training.settings import Settings, Tag
from tests.plants import CHANNELS, blamed_first, healthy_model, plant_run, with_tag


def creeping(run, column, size):
    """By `size` in the tag's own unit, from row 200 to the end."""
    run.values[200:, column] += np.linspace(0, size, len(run) - 200)
    return run


@pytest.mark.parametrize("column", range(len(CHANNELS)))
def test_a_creep_is_found_at_about_the_size_that_training_states(column):
    stated = sensitivity(healthy_model().detector.pooled).creep[column]
    decisions = score_run(healthy_model(), creeping(plant_run(2200, 9), column, (-1) ** column * 4 * stated))
    held_from = np.flatnonzero(~decisions.alarm)[-1]
    assert 0.5 < 4 * (held_from - 200) / 2000 < 2
    assert np.mean(blamed_first(healthy_model(), decisions)[-1000:] == CHANNELS[column]) > 0.98


@pytest.mark.parametrize("column", range(len(CHANNELS)))
def test_a_step_of_twice_the_stated_size_alarms_within_twenty_rows(column):
    run = plant_run(220, 8)
    run.values[200:, column] += 2 * sensitivity(healthy_model().detector.pooled).step[column]
    assert score_run(healthy_model(), run).alarm[-1]


def test_a_tag_that_its_own_past_predicts_cannot_creep_away():
    def with_bearing(rows, seed):
        swings = 40 + 3 * np.sin(np.arange(rows) / 400 + seed)
        return with_tag(
            plant_run(rows, seed), "bearing", swings + 0.01 * plant_run(rows, seed + 50).values[:, 0]
        )

    model = fit_model([with_bearing(6000, 1)])
    assert not score_run(model, with_bearing(3000, 2)).alarm.any()
    decisions = score_run(model, creeping(with_bearing(3000, 2), -1, 40))
    assert set(blamed_first(model, decisions)[-1000:]) == {"bearing"}


def test_a_short_history_warns_of_a_creep_that_it_cannot_vouch_for():
    run = with_tag(plant_run(2400, 3), "oil", 50 + np.random.default_rng(0).normal(size=2400).cumsum() / 30)
    model = fit_model([run[:400]])
    decisions = score_run(model, creeping(run[400:], -1, 20 * run.values[:400, -1].std()))
    assert decisions.warning[-100:].all() and not decisions.alarm[-100:].any()
    assert set(blamed_first(model, decisions)[-100:]) == {"oil"}
    warning = next(event for event in decisions.events if event.type == "warning")
    assert warning.channels[0].name == "oil"
    assert any(
        "too short for the plant's cycles" in line and "oil" in line for line in model.notes["summary"]
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("ends", [(0, 1), (1, 0)], ids=["creep and repair", "step that fades"])
def test_a_fault_that_is_over_does_not_make_later_drift_look_sudden(ends, sign):
    def oiled(rows, seed, shift=0):
        return with_tag(plant_run(rows, seed), "oil", 50 + np.sin(np.arange(rows) / 60) + shift)

    model, row = fit_model([oiled(400, 3)]), np.arange(3000)
    drift = sign * np.interp(row, [1000, 2500], [0, 5])
    fault = np.zeros(len(row))
    fault[100:750] = 20 * sign * (ends[0] - ends[1]) * np.linspace(*ends, 650)
    untouched, repaired = (score_run(model, oiled(3000, 4, drift + each)) for each in (0, fault))
    assert repaired.alarm[100:750].any() or repaired.warning[100:750].any()
    assert np.array_equal(repaired.alarm[1000:], untouched.alarm[1000:])
    assert np.array_equal(repaired.warning[1000:], untouched.warning[1000:])


@pytest.mark.parametrize("outage", ["gap", "dead tag", "all dead"])
def test_drift_during_an_outage_is_no_sudden_step_and_a_later_step_still_is(outage):
    def oiled(rows, seed, shift=0):
        return with_tag(plant_run(rows, seed), "oil", 50 + np.sin(np.arange(rows) / 60) + shift)

    row = np.arange(1500)
    run = oiled(1500, 4, np.interp(row, [200, 900], [0, 8]) + 8 * (row >= 1300))
    out = (row > 200) & (row < 900)
    if outage != "gap":
        run.values[out, -1 if outage == "dead tag" else slice(None)] = np.nan
    decisions = score_run(fit_model([oiled(400, 3)]), run[~out] if outage == "gap" else run)
    assert decisions.warning[-300:-200].all() and not decisions.alarm[:-200].any()
    assert decisions.alarm[-180:].all()


def test_wear_that_no_one_tag_shows_adds_up():
    def machine(rows, seed, worn):
        values = np.random.default_rng(seed).normal(50 + worn, 1, (rows, 40))
        return replace(plant_run(rows), channels=tuple(f"t{n}" for n in range(40)), values=values)

    model = fit_model([machine(3000, 1, 0)])
    assert not score_run(model, machine(3000, 2, 0)).alarm.any()
    assert score_run(model, machine(300, 3, 0.35)).alarm[100:].mean() > 0.9
    assert sensitivity(model.detector.pooled).creep.min() > 0.35


def turbine(rows, seed, limit=np.inf, share=1.0):
    source, random = plant_run(rows, seed, memory=0.97), np.random.default_rng(seed)
    wind = (7 + 1.5 * (source.values[:, 0] - 50)).clip(0)
    power = share * np.minimum(2000 / (1 + np.exp(8 - wind)) + random.normal(0, 30, rows), limit)
    return replace(
        source, channels=("wind", "power", "air"), values=np.column_stack((wind, power, source.values[:, 3]))
    )


@pytest.mark.parametrize("loss", [{"limit": 800}, {"share": 0.6}])
def test_a_loss_that_depends_on_load_is_found_along_a_curve(loss):
    model = fit_model([turbine(30_000, 1)])
    assert score_run(model, turbine(5000, 2)).alarm.mean() <= 0.01
    decisions = score_run(model, turbine(5000, 2, **loss))
    assert np.mean(blamed_first(model, decisions) == "power") > 0.15


@pytest.mark.parametrize("air", [np.nan, 100], ids=["dead", "in trouble"])
def test_a_curve_is_kept_while_a_tag_that_it_does_not_need_is_left_out(air):
    model, run = fit_model([turbine(30_000, 1)]), turbine(5000, 2, share=0.75)
    whole = (score_run(model, run).top_channels == 1).any(axis=1).mean()
    run.values[100:, 2] += air
    assert (score_run(model, run).top_channels == 1).any(axis=1).mean() > 0.9 * whole > 0.1


def test_a_curve_raises_no_alarm_without_the_tag_that_it_needs():
    run = turbine(5000, 2)
    run.values[100:, 0] = np.nan
    assert not score_run(fit_model([turbine(30_000, 1)]), run).alarm.any()


@pytest.mark.parametrize(("rest", "running"), [(0, 1), (0, 1480), (21.5, 40), (-3, 0)])
def test_a_constant_tag_that_steps_raises_an_alarm(rest, running):
    model = fit_model([with_tag(plant_run(2000, 1), "standby", rest)])
    noise = 0.02 * running * np.random.default_rng(0).normal(size=300)
    decisions = score_run(
        model, with_tag(plant_run(300, 8), "standby", np.where(np.arange(300) < 100, rest, running + noise))
    )
    assert not decisions.alarm[:100].any()
    assert set(blamed_first(model, decisions)[110:]) == {"standby"}
    assert decisions.alarm[110:].all()
    assert not any(event.sensors for event in decisions.events)


def test_a_constant_tag_that_creeps_warns_and_then_alarms():
    model = fit_model([with_tag(plant_run(2000, 1), "standby", 0)])
    decisions = score_run(model, creeping(with_tag(plant_run(800, 8), "standby", 0), -1, 10))
    assert decisions.warning[250:].all() and not decisions.alarm[:400].any()
    assert decisions.alarm[550:].all()


def test_a_feed_without_the_constant_tags_is_not_blind():
    history = plant_run(1000, 1)
    for number in range(12):
        history = with_tag(history, f"setpoint{number}", number)
    assert score_run(fit_model([history]), plant_run(300, 8, "surge")).alarm[110:].all()


def test_a_switch_that_stays_on_far_longer_than_ever_raises_an_alarm():
    def cycling(rows, seed):
        return with_tag(
            plant_run(rows, seed), "pump", np.random.default_rng(seed).random(rows // 5).repeat(5) < 0.15
        )

    model, run = fit_model([cycling(6000, 1)]), cycling(1000, 2)
    run.values[700:, -1] = 1
    decisions = score_run(model, run)
    assert not decisions.alarm[:700].any()
    assert set(blamed_first(model, decisions)[850:]) == {"pump"}


def test_a_running_total_is_watched_by_its_rate():
    def metered(rows, seed, extra=0):
        run = plant_run(rows, seed)
        rate = run.values[:, 5] + extra * (np.arange(rows) > 200)
        return with_tag(run, "energy", (1e5 * seed + rate.cumsum()) % 3e5)

    model = fit_model([metered(3000, 1)])
    assert not score_run(model, metered(4000, 2)).alarm.any()
    assert set(blamed_first(model, score_run(model, metered(400, 2, extra=5)))[230:]) == {"energy"}


def test_an_input_explains_and_never_alarms():
    def heated(rows, seed, weather=0, fouled=0):
        run = plant_run(rows, seed)
        outside = 3 * plant_run(rows, seed + 50).values[:, 0] - 140 + weather
        run.values[:, 2] += 0.5 * outside + fouled
        return with_tag(run, "outside", outside)

    model = fit_model([heated(4000, 1)], Settings(tags={"Outside": Tag(role="input"), "temperature": Tag()}))
    assert np.isinf(sensitivity(model.detector.pooled).creep[-1])
    run = heated(600, 2)
    run.values[200:, -1] += 500  # Its sensor, or the weather, does something that the plant does not follow.
    assert "outside" not in blamed_first(model, score_run(model, run))
    assert set(blamed_first(model, score_run(model, heated(300, 2, fouled=4)))[50:]) == {"temperature"}


@pytest.mark.parametrize(("shift", "alarmed"), [(4.5, False), (15, True)])
def test_a_departure_within_a_tolerance_is_no_fault(shift, alarmed):
    run = plant_run(1000, 8)
    run.values[100:, 2] += shift
    model = fit_model([plant_run(4000, 1)], Settings(tags={"temp*": Tag(tolerance=6)}))
    assert score_run(healthy_model(), run).alarm[110:].all()
    assert score_run(model, run).alarm[130:].mean() == pytest.approx(float(alarmed), abs=0.01)


def test_a_hard_limit_alarms_at_once_however_usual_the_value():
    run = plant_run(300, 8)
    model = fit_model(
        [plant_run(2000, 1)], Settings(tags={"flow": Tag(high=float(run.values[20:, 0].max() - 0.01))})
    )
    decisions, first = score_run(model, run[20:]), run.values[20:, 0].argmax()
    assert (decisions.alarm.argmax(), blamed_first(model, decisions)[first]) == (first, "flow")


def test_a_setting_for_a_tag_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="'flwo' cannot be used: it is not in the data"):
        fit_model([plant_run(300)], Settings(tags={"flwo": Tag(tolerance=1)}))


def test_a_filter_that_clogs_and_is_washed_is_no_running_total():
    def filtered(rows, seed, cycle):
        return with_tag(plant_run(rows, seed), "drop", (0.2 + 0.002 * (np.arange(rows) % cycle)).round(2))

    model = fit_model([filtered(5000, 1, 500)])
    assert score_run(model, filtered(1500, 2, 1500)).alarm[-100:].all()


def test_a_running_total_takes_no_hard_limit():
    run = plant_run(1000, 1)
    with pytest.raises(InputError, match="'energy' only counts up"):
        fit_model(
            [with_tag(run, "energy", run.values[:, 5].cumsum())], Settings(tags={"energy": Tag(high=9)})
        )


def test_a_hard_limit_holds_while_the_other_tags_are_dead():
    model, run = (
        fit_model([plant_run(1000, 1)], Settings(tags={"temperature": Tag(high=70)})),
        plant_run(300, 2),
    )
    run.values[80:200, 3:], run.values[100:200, 2] = np.nan, 80
    decisions = score_run(model, run)
    assert decisions.alarm[100:200].all() and not decisions.alarm[:100].any() and not decisions.alarm[-1]
    (raised,) = (event for event in decisions.events if event.type in ("raised", "changed"))
    assert [(blame.name, blame.actual) for blame in raised.channels] == [("temperature", 80)]
