"""Each tag has its own trouble, and what moved comes first."""

from functools import cache

import numpy as np
import pytest

from monitor.core.alarms import State
from monitor.core.engine import Engine
from monitor.core.scoring import score_run
from monitor.core.times import rfc3339
from monitor.training.fit import fit_model
from monitor.training.settings import Settings, Tag
from tests.plants import CHANNELS, batch_run, blamed_first, healthy_model, plant_model, plant_run, with_tag


def of_type(decisions, kind):
    return [event for event in decisions.events if event.type == kind]


@pytest.mark.parametrize("column", range(len(CHANNELS)))
@pytest.mark.parametrize("size", [4, 40])
def test_only_the_tag_that_moved_is_blamed_and_its_expected_value_stays_behind(column, size):
    healthy, run = plant_run(600, 8), plant_run(600, 8)
    run.values[100:, column] += size
    decisions = score_run(healthy_model(), run, expected=True)
    assert (decisions.top_channels[130:] == [column, -1, -1]).mean() > 0.99
    assert np.abs(decisions.expected[130:] - healthy.values[130:]).mean(axis=0).max() < 0.6
    assert not of_type(decisions, "changed")
    (blame,) = of_type(decisions, "diagnosed")[0].channels
    assert (blame.actual - blame.expected, blame.usual) == (
        pytest.approx(size, abs=1.5),
        pytest.approx(50, abs=0.5),
    )


def test_tags_that_move_together_are_both_blamed():
    def twinned(run):
        return with_tag(
            run, "twin", 2 * run.values[:, 0] + np.random.default_rng(0).normal(0, 0.01, len(run))
        )

    run = plant_run(400, 8)
    run.values[100:, 0] += 20
    decisions = score_run(fit_model([twinned(plant_run(3000, 1))]), twinned(run), expected=True)
    assert (np.sort(decisions.top_channels[130:, :2]) == [0, 8]).all()
    assert decisions.expected[130:, 0].mean() == pytest.approx(50, abs=1)


@pytest.mark.parametrize("second", ["step", "creep", "noise"])
def test_a_further_fault_in_an_open_alarm_is_told_once(second):
    run = plant_run(1500, 8, "overheat", 100)
    added = {
        "step": 5,
        "creep": np.linspace(0, 5, 1000),
        "noise": np.random.default_rng(0).normal(0, 3, 1000),
    }
    run.values[500:, 5] += added[second]
    decisions = score_run(plant_model(), run)
    (raised,), (changed,) = of_type(decisions, "raised"), of_type(decisions, "changed")
    assert (changed.alarm_id, [blame.name for blame in changed.channels]) == (
        raised.id,
        ["current", "temperature"],
    )
    assert rfc3339(run.times[500]) < changed.timestamp < rfc3339(run.times[900 if second == "creep" else 520])


@pytest.mark.parametrize("failure", [np.nan, -9999])
def test_losing_the_guilty_sensor_is_no_recovery(failure):
    run = plant_run(900, 8, "overheat", 100, 600)
    run.values[200:700, 2] = failure
    decisions = score_run(plant_model(), run)
    assert decisions.alarm[110:700].all() and not decisions.alarm[730:].any()
    assert set(blamed_first(plant_model(), decisions)[110:700]) == {"temperature"}
    assert (decisions.diagnosis[110:700] == plant_model().names.index("overheat")).all()


@pytest.mark.parametrize("tripped", [3, 5, 8])
def test_a_trip_is_an_alarm_and_no_sensor_fault(tripped):
    run = plant_run(400, 8)
    run.values[100:, :tripped] = 0
    decisions = score_run(healthy_model(), run)
    assert (decisions.state[106:] == State.ALARM).all()
    assert not any(event.sensors for event in decisions.events)


def test_the_score_keeps_rising_with_the_fault():
    scores = []
    for size in (3, 6, 12, 24, 48):
        run = plant_run(300, 8)
        run.values[100:, 2] += size
        scores.append(np.median(score_run(healthy_model(), run).score[150:]))
    assert (np.array(scores[1:]) > 1.5 * np.array(scores[:-1])).all()


@pytest.mark.parametrize("size", [3, 30, 90])
def test_an_alarm_ends_soon_after_its_fault_however_strong(size):
    run = plant_run(900, 8)
    run.values[100:600, 2] += size
    decisions = score_run(healthy_model(), run)
    assert [event.type for event in decisions.events] == ["raised", "diagnosed", "cleared"]
    assert not decisions.alarm[620:].any()


def test_a_fault_that_comes_and_goes_is_few_alarms():
    run = plant_run(2000, 8)
    run.values[:, 2] += 5 * (np.arange(2000) % 40 > 27)
    assert len(of_type(score_run(healthy_model(), run), "raised")) <= 5


@pytest.mark.parametrize("digits", [2, 1])
def test_values_that_arrive_rounded_raise_no_alarm_and_still_show_a_fault(digits):
    def precise(run):
        run.values[:] = 50 + (run.values - 50) / 10
        return with_tag(run, "twin", run.values[:, 0] + run.values[:, 1])

    model, run = fit_model([precise(plant_run(3000, 1))]), precise(plant_run(2000, 8))
    run.values[1500:, 2] += 3
    run.values[500:] = run.values[500:].round(digits)
    decisions = score_run(model, run)
    assert (decisions.state[10:1500] == State.NORMAL).mean() > 0.99
    assert set(blamed_first(model, decisions)[1520:]) == {"temperature"}


@pytest.mark.parametrize(("fault", "nearest"), [(None, "normal"), ("leak", "leak"), ("overheat", "overheat")])
def test_the_nearest_centre_is_normal_when_healthy_and_else_the_diagnosis(fault, nearest):
    run, engine = plant_run(300, 8, fault, 0), Engine(plant_model())
    for start in range(0, 300, 20):
        engine.step(engine.slots(["a"] * 20), run.times[start : start + 20], run.values[start : start + 20])
        distances = engine.distances(0)
        assert min(distances, key=distances.get) == nearest


def test_a_model_without_labels_has_a_distance_from_normal():
    engine, found = Engine(healthy_model()), {}
    for run in (plant_run(100, 8), plant_run(100, 8, "surge")):
        engine.step(slots := engine.slots([run.name] * 100), run.times, run.values)
        found[run.name] = engine.distances(slots[0])
    assert found["normal-8"] == {"normal": pytest.approx(1, abs=0.3)}
    assert found["surge-8"]["normal"] > 2


@pytest.mark.parametrize("lag", range(10))
def test_a_second_tag_is_told_however_soon_it_follows(lag):
    run = plant_run(300, 8, "overheat", 100)
    run.values[100 + lag :, 5] += 5
    events = score_run(healthy_model(), run).events
    assert "current" in {blame.name for event in events for blame in event.channels}


def test_a_tag_that_has_long_recovered_is_news_again():
    run = plant_run(1200, 8, "overheat", 100)
    run.values[np.r_[300:400, 450:500, 1000:1100], 5] += 5
    changes = of_type(score_run(healthy_model(), run), "changed")
    assert [event.channels[0].name for event in changes] == ["current"] * 2
    assert changes[1].timestamp > rfc3339(run.times[1000])


@cache
def batch_model():
    return fit_model([batch_run(8000, 1)])


@pytest.mark.parametrize("column", range(6))
@pytest.mark.parametrize("fault", ["step", "creep"])
def test_the_healthy_moves_of_a_batch_are_no_further_trouble(column, fault):
    run, name = batch_run(2500, 2), batch_model().channels[column]
    size = 5 * run.values[:, column].std()
    run.values[300:, column] += size if fault == "step" else np.linspace(0, 2 * size, 2200)
    decisions = score_run(batch_model(), run)
    assert {event.channels[0].name for event in of_type(decisions, "changed")} <= {name}
    assert (decisions.top_channels[1000:] == [column, -1, -1]).all(axis=1).mean() > 0.98


@pytest.mark.parametrize("added", [8, np.random.default_rng(0).normal(0, 4, 1000)], ids=["step", "noise"])
def test_a_further_fault_smaller_than_the_moves_of_a_batch_is_told(added):
    run = batch_run(2000, 2)
    run.values[300:, 5] += 10
    run.values[1000:, 2] += added
    (changed,) = of_type(score_run(batch_model(), run), "changed")
    assert changed.channels[0].name == "stirrer"
    assert rfc3339(run.times[1000]) < changed.timestamp < rfc3339(run.times[1100])


def test_a_tag_that_repeats_a_value_by_chance_keeps_its_blame():
    run = plant_run(200, 8)
    run.values[100:, 2] += 3
    run.values[103:200:2, 2] = run.values[102:199:2, 2]
    decisions = score_run(healthy_model(), run)
    assert decisions.alarm[-1]
    assert set(blamed_first(healthy_model(), decisions)[decisions.alarm]) == {"temperature"}


@pytest.mark.parametrize("column", [0, 1, 3])
def test_a_tolerance_does_not_let_a_wrong_tag_drag_its_neighbours_along(column):
    model = fit_model(
        [plant_run(4000, 1)], Settings(tags=dict.fromkeys(("speed", "valve"), Tag(tolerance=3)))
    )
    run = plant_run(1200, 8)
    run.values[100:, column] += 40
    decisions = score_run(model, run)
    assert not of_type(decisions, "changed")
    assert (decisions.top_channels[150:] == [column, -1, -1]).all(axis=1).mean() > 0.98


def test_the_end_of_a_fault_just_past_its_tolerance_is_no_news():
    model = fit_model([plant_run(4000, 1)], Settings(tags={"temperature": Tag(tolerance=4)}))
    run = plant_run(1200, 8)
    run.values[100:1000, 2] += 5.5
    assert [event.type for event in score_run(model, run).events] == ["raised", "diagnosed", "cleared"]
