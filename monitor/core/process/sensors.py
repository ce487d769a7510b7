"""Tell failed sensors from a failing process, and see how each value has been rounded."""

import numpy as np

from monitor.core.compiled import Record, compiled, dense, inlined, record_type
from monitor.core.process.baselines import NEVER
from monitor.core.stages import Sensor

# What is remembered of one tag's readings.
READINGS = record_type(
    [
        ("value", float),
        ("step", float),
        ("stuck_at", float),  # the last value that it repeated for long
        ("was_stuck", bool),
        ("count", float),  # of a running total
        ("roundings", np.float32, (3,)),  # Of its last different values. Three agree by chance once in 1,000.
        ("round_values", np.int32),  # in succession
        ("repeats", np.int32),
        ("absences", np.int32),
        ("jumped", bool),  # out of its healthy range, to the value that it still has
        ("capped", bool),  # It is back at the value where it last stuck.
        ("leapt", bool),
    ]
)
STALL = record_type([("rows", np.int64), ("tripped_rows", np.int64)])
# What the later steps are told of one value.
CELL = record_type(
    [
        ("rounding", np.float32),  # the step to which it was rounded, or 0
        ("jitter", np.float32),  # its squared step, which is 1 on average
        ("absent", bool),  # No value came.
        ("skipped", bool),  # None came, or the last one again, but a new one did a few rows ago.
        ("mended", bool),  # It is a lone spike.
        ("undoes_spike", bool),  # The value before it was a lone spike.
    ]
)
LARGEST = 1e12  # of a square, so that it stays finite in single precision
MULTIPLE = 0.01  # of a step: what a round value may be off by, after a trip through single precision


@compiled
def screen(
    boxed_rules: np.ndarray,
    sensors: np.ndarray,
    all_readings: np.ndarray,
    stalls: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    trusted: np.ndarray,
    cells: np.ndarray,
    conditions: np.ndarray,
) -> None:
    """Fills `trusted`, with NaN for a value that is left out, `cells` and `conditions`. Marks blind rows."""
    rules = boxed_rules[0]
    tags = values.shape[1]
    for number in range(len(rows)):
        row = rows[number]
        goes_on, own_sensors, own_readings = (
            np.isfinite(row.steps),
            sensors[row.baseline],
            dense(all_readings[row.slot]),
        )
        varying = lively = unusable = still = still_after_jump = 0
        for tag in range(tags):
            sensor, readings, cell = own_sensors[tag], own_readings[tag], cells[number, tag]
            value = values[number, tag] if np.isfinite(values[number, tag]) else np.nan
            if sensor.total:
                value = rate_of(readings, value, row.steps)
            step = value - readings.value if goes_on else np.nan
            cell.undoes_spike = (
                abs(readings.step) > sensor.sudden and abs(step / readings.step + 1) < rules.undone
            )
            cell.rounding, cell.mended = rounding_of(sensor, readings, value, step), False
            cell.jitter = 0 if np.isnan(step) else min((step / sensor.noise) ** 2 / 2, LARGEST)
            readings.value, readings.step = value, step

            # A value rounded more coarsely than its noise repeats by nature.
            repeated = step == 0 and cell.rounding <= sensor.noise
            readings.repeats = min(readings.repeats + 1, NEVER - 1) if repeated else 0
            readings.absences = min(readings.absences + 1, NEVER - 1) if np.isnan(value) else 0
            real = stands_for_real(sensor, readings, value, step)
            doubted = readings.repeats >= sensor.doubted_after
            wild = is_wild(rules, sensor, readings, value, step)

            left_out = np.isnan(value) or wild or (doubted and not real)
            held = readings.repeats - sensor.doubted_after + 1 if doubted and not real else 0
            cell.absent, cell.skipped = np.isnan(value), 0 < readings.absences + held < rules.dead_rows
            trusted[number, tag] = np.nan if left_out else value
            conditions[number, tag] = condition_of(rules, sensor, readings, wild, real)
            row.past_hard_limit |= not left_out and not sensor.hard_low <= value <= sensor.hard_high
            varying += not sensor.constant
            unusable += left_out and not sensor.constant
            lively += sensor.doubted_after < NEVER
            still += doubted
            still_after_jump += doubted and readings.jumped

        stall, most_still = stalls[row.slot], 2 * still > lively
        # When most stand still, the gateway has stopped or the plant has tripped, and no sensor is at fault.
        tripped = most_still and still_after_jump >= rules.tripped_share * still
        stall.tripped_rows = stall.tripped_rows + 1 if tripped else 0
        row.stalled = most_still and not 0 < stall.tripped_rows <= rules.trip_rows
        stall.rows = stall.rows + 1 if row.stalled else 0
        row.blind = (
            stall.rows >= rules.stalled_rows if row.stalled else 2 * unusable > varying and not tripped
        )
        for tag in range(tags if most_still else 0):
            if conditions[number, tag] == Sensor.FROZEN.value:
                conditions[number, tag] = Sensor.OK.value
            if tripped and own_readings[tag].repeats and not own_readings[tag].leapt:
                trusted[number, tag] = own_readings[tag].value


@inlined
def rate_of(readings: Record, count: float, steps: float) -> float:
    """A total's rise in one period. There is none across a gap or a reset."""
    rise, readings.count = count - readings.count, count
    return rise / steps if rise >= 0 and np.isfinite(steps) else np.nan


@inlined
def rounding_of(sensor: Record, readings: Record, value: float, step: float) -> float:
    """The largest power of ten of which the tag's last different values were all multiples, or 0."""
    roundings = readings.roundings
    if step != 0 and not np.isnan(value):
        # With nothing before it to go by, one value is taken at its word.
        streak = len(roundings) if np.isnan(step) else min(readings.round_values + 1, len(roundings) + 1)
        readings.round_values = streak * is_multiple(value, sensor.finest)
        if readings.round_values >= len(roundings):
            rounding, power = 0.0, sensor.finest
            while power <= sensor.coarsest and is_multiple(value, power):
                rounding, power = power, 10 * power
            if readings.round_values == len(roundings):
                roundings[0] = roundings[1] = rounding
            roundings[2], roundings[1], roundings[0] = roundings[1], roundings[0], rounding
    return min(roundings[0], roundings[1], roundings[2]) if readings.round_values >= len(roundings) else 0.0


@inlined
def is_multiple(value: float, step: float) -> bool:
    multiples = value / step
    return abs(multiples - np.rint(multiples)) < MULTIPLE


@inlined
def stands_for_real(sensor: Record, readings: Record, value: float, step: float) -> bool:
    """A sensor freezes on a healthy reading. A value that jumped out of range, or is far out, is real.

    So is one at which the tag sticks again after it has moved: that is a cap on what it measures. And so is
    zero, at which whatever is switched off or has failed rests.
    """
    excess = max(sensor.healthy_low - value, value - sensor.healthy_high)
    if step != 0:
        readings.jumped = excess > 0 and abs(step) > sensor.sudden
        readings.capped = readings.was_stuck and value == readings.stuck_at
    elif readings.repeats > sensor.doubted_after:
        readings.was_stuck, readings.stuck_at = True, value
    is_far_out = 2 * excess > sensor.healthy_high - sensor.healthy_low
    return readings.jumped or readings.capped or is_far_out or value == 0


@inlined
def is_wild(rules: Record, sensor: Record, readings: Record, value: float, step: float) -> bool:
    """Far out of range after a leap, and stuck there as an error code is. What is really measured varies."""
    excess = max(sensor.low - value, value - sensor.high)
    stuck = step == 0 or excess > rules.absurd * sensor.leap
    readings.leapt = excess > 0 and ((readings.leapt and stuck) or not abs(step) < sensor.leap)
    return readings.leapt


@inlined
def condition_of(rules: Record, sensor: Record, readings: Record, wild: bool, real: bool) -> int:
    if readings.absences >= rules.dead_rows:
        return Sensor.DEAD.value
    if wild:
        return Sensor.OUT_OF_RANGE.value
    return Sensor.FROZEN.value if readings.repeats >= sensor.frozen_after and not real else Sensor.OK.value
