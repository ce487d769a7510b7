"""Changing speeds and loads, faults of the rotor, and damage that is there from the start."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from monitor.core.alarms import State
from monitor.core.engine import Engine
from monitor.core.scoring import score_run
from monitor.core.vibration.shaft import ROTOR_FAULTS
from monitor.data.model_file import load_model, save_model
from monitor.training.settings import Settings
from monitor.training.vibration import Vibration, fit_vibration
from monitor.training.vibration.naming import learn_names
from simulators.bearing import Bearing
from tests.vibration.rigs import RATE, WINDOW, decide, healthy_model, names, recording, signal


@cache
def driven():
    """A machine that was recorded at three speeds."""
    recordings = [recording(signal(windows=16, rpm=rpm, seed=rpm), rpm=rpm) for rpm in (900, 1800, 3600)]
    return fit_vibration(recordings, Vibration("6205"))


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("rpm", [1300, 2500, 3600])
def test_between_its_speeds_it_is_as_quiet_and_as_keen(rpm, stated):
    facts = {"rpm": rpm if stated else None}
    assert not decide(signal(windows=20, rpm=rpm), driven(), **facts).events
    assert set(names(signal("outer_race", rpm=rpm, severity=0.2), driven(), **facts)) == {"outer_race"}


@pytest.mark.parametrize("rpm", [120, 900, 2700, 5400])
def test_outside_its_speeds_it_says_so(rpm):
    decisions = decide(signal(rpm=rpm), rpm=rpm)
    assert (decisions.state == State.BLIND).all()
    assert not (decisions.alarm | decisions.warning).any()
    assert [event.sensors for event in decisions.events] == [{"rpm": "out_of_range"}] * 2


def life(*stretches):
    """The rows of one machine, from stretches of (fault, rpm, windows)."""
    waveform = healthy_model().waveform
    runs = [recording(signal(fault, n, 1, rpm=rpm), rpm=rpm).windows(waveform) for fault, rpm, n in stretches]
    return np.concatenate([run.values for run in runs])


def follow(model, values, cuts=()):
    engine, times = Engine(model), np.arange(len(values)) * model.period
    parts = np.split(np.arange(len(values)), sorted(cuts))
    return [engine.step(engine.slots(["pump"] * len(part)), times[part], values[part]) for part in parts]


def test_at_a_strange_speed_a_gross_fault_alarms_and_nothing_clears():
    (decisions,) = follow(healthy_model(), life(("ball", 2400, 5), (None, 2400, 20), (None, 1800, 5)))
    assert decisions.state[[0, 24, 29]].tolist() == [State.ALARM, State.BLIND, State.NORMAL]
    assert decisions.alarm[:25].all()


@given(st.sets(st.integers(1, 44)))
def test_any_chunking_gives_the_same_events(cuts):
    model, values = zoned(), eventful()
    (whole,), parts = follow(model, values), follow(model, values, cuts)
    assert {"worsened", "blind", "restored", "cleared"} <= {event.type for event in whole.events}
    assert [event for part in parts for event in part.events] == whole.events
    np.testing.assert_array_equal(np.concatenate([part.score for part in parts]), whole.score)


@cache
def zoned():
    return fit_vibration([recording(signal(windows=30))], Vibration("6205", machine="1-flexible"))


@cache
def eventful():
    rising = [recording(signal("ball", 3, size)).windows(zoned().waveform).values for size in (0.2, 1)]
    later = life((None, 2400, 12), ("imbalance", 1800, 5), (None, 1800, 19))
    return np.concatenate((life((None, 1800, 3)), *rising, later))


def test_the_speed_is_found_where_nothing_states_it():
    model = fit_vibration([recording(signal(windows=12, rpm=1475), rpm=None)], Vibration("6205"))
    assert model.waveform.rpm == pytest.approx(1475, rel=0.003)
    assert set(names(signal("inner_race", rpm=1490), model, rpm=None)) == {"inner_race"}


def test_speeds_that_nothing_states_are_learned_and_a_strange_one_is_noticed():
    model = fit_vibration([recording(signal(windows=12, rpm=rpm), rpm=None) for rpm in (1200, 2000)])
    assert model.detector.pooled.states[0].speeds == pytest.approx([1200, 2000], rel=0.003)
    assert not decide(signal(rpm=1600), model, rpm=None).events
    assert (decide(signal(rpm=3200), model, rpm=None).state == State.BLIND).all()


def tones(rpm, orders=(0.02, 0.008, 0.004), hum=0.0, mains=50):
    """Twenty windows of a healthy machine, with these amplitudes at its shaft's orders."""
    random, angle = np.random.default_rng(rpm), 2 * np.pi * np.arange(20 * WINDOW) / RATE
    lines = [(order * rpm / 60, size) for order, size in enumerate(orders, 1)]
    lines += [(multiple * mains, hum / multiple) for multiple in (1, 2, 3)]
    waves = sum(size * np.sin(hertz * angle + random.uniform(0, 6)) for hertz, size in lines)
    return waves + random.normal(0, 0.02, len(angle))


def speeds_found(model, samples):
    return recording(samples, rpm=None).windows(model.waveform).values[:, -1]


@pytest.mark.parametrize("hum", [0.01, 0.05])
@pytest.mark.parametrize(("mains", "known", "rpm"), [(50, 2970, 2000), (50, 2970, 2970), (60, 3560, 2600)])
def test_mains_hum_near_a_known_speed_is_not_taken_for_the_shaft(mains, known, rpm, hum):
    model = fit_vibration([recording(tones(known, hum=hum, mains=mains), rpm=known)])
    found = speeds_found(model, tones(rpm, hum=hum, mains=mains))
    assert found[~np.isnan(found)] == pytest.approx(rpm, rel=0.03)
    assert np.isfinite(found).mean() >= (1 if rpm == known else 0.1)


def test_the_one_speed_is_not_assumed_once_a_shaft_without_overtones_has_left_it():
    model = fit_vibration([recording(tones(1480, (0.02,)), rpm=1480)])
    assert speeds_found(model, tones(1470, (0.02,))) == pytest.approx(1480, rel=0.03)
    assert np.isnan(speeds_found(model, tones(1100, (0.02,)))).mean() > 0.8


def test_a_shaft_that_turns_with_the_mains_is_found():
    model = fit_vibration([recording(tones(rpm), rpm=rpm) for rpm in (1500, 3600)])
    assert speeds_found(model, tones(3000)) == pytest.approx(3000, rel=0.01)


@pytest.mark.parametrize("first", [0, 0.002, 0.003, 0.004, 0.01])
def test_a_second_order_that_drowns_the_first_is_not_taken_for_the_shaft(first):
    orders = first, 0.03, 0.002, 0.015
    model = fit_vibration([recording(tones(rpm, orders), rpm=rpm) for rpm in (900, 1800)])
    found = speeds_found(model, samples := tones(905, orders))
    assert found[~np.isnan(found)] == pytest.approx(905, rel=0.03)
    assert not decide(samples, model, rpm=None).events
    is_told = any("pass for the shaft" in line for line in model.notes["summary"])
    assert is_told == np.isnan(found).all()


def test_the_baseline_follows_the_load():
    model = fit_vibration(
        [recording(signal(windows=12) * gain, load=load) for load, gain in ((0, 1), (80, 9))]
    )
    for load, gain in ((0, 1), (40, 3), (80, 9), (None, 9)):
        assert not decide(signal(seed=2) * gain, model, load=load).events
        assert decide(signal(seed=2) * gain * 3, model, load=load).alarm.all()


@pytest.mark.parametrize("rpm", [1300, 3000])
@pytest.mark.parametrize("fault", ROTOR_FAULTS)
def test_the_shafts_orders_name_the_rotors_faults(fault, rpm):
    assert set(names(signal(fault, 8, 0.6, rpm=rpm), driven(), rpm=rpm * 1.02)) == {fault}


def test_an_orders_level_is_its_velocity():
    turns = 2 * np.pi * 30 * np.arange(WINDOW) / RATE
    tones = {1: 0.2, 2: 0.1, 5: 0.3}
    run = recording(sum(size * np.sin(k * turns) for k, size in tones.items())).windows(
        healthy_model().waveform
    )
    expected = [20 * np.log10(size * 9806.65 / (2 * np.pi * 30 * k) / 2**0.5) for k, size in tones.items()]
    assert run.select(["order_1", "order_2", "orders_3_to_10"])[0] == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("error", [0.985, 1, 1.015])
@pytest.mark.parametrize("knocks", [3, 4, 5])
def test_knocks_in_step_with_the_shaft_are_no_defect(knocks, error):
    """A 6203's defects are at the orders 3.05, 3.99 and 4.95."""
    samples, ring = signal(windows=16), np.exp(-np.arange(60) / 12) * np.sin(np.arange(60) * 1.6)
    starts = np.arange(0, len(samples) - 60, RATE / 30 / knocks).astype(int)
    samples[starts[:, None] + np.arange(60)] += ring
    assert set(names(samples, healthy_model(bearing="6203"), rpm=1800 * error)) == {"unknown"}


def test_damage_in_the_history_is_told_and_still_warns():
    model = fit_vibration([recording(signal("outer_race", 12))], Vibration("6205"))
    assert "pump looks damaged already: the frequency of its outer_race" in model.notes["summary"][-1]
    decisions = decide(signal("outer_race", seed=2), model)
    assert decisions.warning.all()
    assert not decisions.alarm.any()
    assert decisions.events[0].evidence["defect"] == "outer_race"
    assert "damaged" not in " ".join(healthy_model().notes["summary"])


@pytest.mark.parametrize(
    ("gain", "zone", "warns", "alarms"), [(2, "B", 0, 0), (3, "C", 1, 0), (5, "D", 1, 1)]
)
def test_the_velocity_zones_need_no_healthy_history(gain, zone, warns, alarms):
    model = fit_vibration([recording(signal() * gain)], Vibration(machine="2-rigid"))
    decisions = decide(signal(seed=2) * gain, model)
    assert (decisions.warning.all(), decisions.alarm.all()) == (warns, alarms)
    assert {event.evidence["zone"] for event in decisions.events if event.evidence} == (
        {zone} if warns else set()
    )
    assert (f"in zone {zone}" in model.notes["summary"][-1]) == warns


def test_severity_keeps_growing_through_its_stages():
    bearing = Bearing("outer_race")
    events = decide(np.concatenate([bearing.take(WINDOW, size) for size in np.geomspace(0.02, 2, 90)])).events
    told = [event.evidence for event in events if event.type != "diagnosed"]
    assert [each["stage"] for each in told] == ["early", "moderate", "severe", "critical"]
    assert (np.diff([each["severity"] for each in told]) > 0).all()


def test_a_fault_that_resembles_no_trained_one_is_unknown():
    examples = [
        recording(signal(), label="normal"),
        recording(signal("ball", resonance=1000), label="flaking"),
    ]
    model = fit_vibration(examples)
    assert set(names(signal("ball", severity=0.8, resonance=1000, seed=2), model)) == {"flaking"}
    assert set(names(signal("outer_race", resonance=4500), model)) == {"unknown"}
    assert set(names(signal("imbalance"), model)) == {"imbalance"}


def test_without_geometry_the_rhythm_tells_defects_of_one_resonance_apart(tmp_path):
    examples = [recording(signal(), label="normal"), recording(signal("outer_race"), label="pitting")]
    save_model(fit_vibration(examples), tmp_path / "pump.fw")
    model = load_model(tmp_path / "pump.fw")
    assert set(names(signal("inner_race", seed=2), model)) == {"unknown"}
    assert set(names(signal("outer_race", resonance=1500, seed=2), model)) == {"pitting"}
    assert learn_names(model, [examples[0].windows(model.waveform)], Settings()).namer.rhythms.orders == {
        "pitting": model.namer.rhythms.orders["pitting"]
    }


def test_no_defect_is_named_by_a_speed_of_which_there_is_no_trace():
    """At 2,700 rpm the outer race strikes as often as the inner one does at 1,800."""
    slower = structs.replace(healthy_model().waveform, speeds=((1700, 1900),), shaft_shows=True)
    run = recording(signal("outer_race", rpm=2700), rpm=None).windows(slower)
    assert np.isnan(run.select(["rpm"])).all()


def test_short_bursts_at_a_low_rate_hours_apart():
    def bursts(fault, seed):
        samples = Bearing(fault, sample_rate=1600, resonance=500, seed=seed).take(20 * 256, 0.5)
        return replace(recording(samples, 1600), bursts=samples.reshape(20, 256, 1), interval=4 * 3600)

    model = fit_vibration([bursts(None, 1)], Vibration("6205"))
    assert (score_run(model, bursts(None, 2).windows(model.waveform)).state == State.NORMAL).all()
    for fault in ("imbalance", "outer_race"):
        assert score_run(model, bursts(fault, 2).windows(model.waveform)).alarm.all()


def geared(rpm, defect=None, windows=8):
    """With the mesh of 31 teeth, and its second harmonic."""
    samples = signal(defect, windows, rpm=rpm, seed=rpm)
    phase = 2 * np.pi * 31 * rpm / 60 * np.arange(len(samples)) / RATE
    return samples + np.sin(phase) + np.sin(2 * phase) / 2


@pytest.mark.parametrize("rpm", [1050, 1250, 1450, 1650])
def test_a_tone_that_moves_with_the_speed_is_no_fault(rpm):
    known = [recording(geared(speed, windows=16), rpm=speed) for speed in (900, 1800)]
    model = fit_vibration(known, Vibration("6205"))
    assert not decide(geared(rpm), model, rpm=rpm).alarm.any()
    assert set(names(geared(rpm, "outer_race"), model, rpm=rpm)) == {"outer_race"}


def test_a_fault_that_returns_in_a_later_burst_alarms_as_soon_as_the_first():
    values, engine = life(("ball", 1800, 3), (None, 1800, 15), ("ball", 1800, 3)), Engine(healthy_model())
    days = np.arange(len(values)) * 86_400 * 10**9
    alarm = engine.step(engine.slots(["pump"] * len(values)), days, values).alarm
    assert not alarm[17] and alarm[19:].all()
