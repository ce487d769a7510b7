"""The whole state machine of an asset: its alarm, its warning, its blindness, and their events.

    warming ──> normal ──── the score is over 1, for the on delay ────> alarm
                normal <─── it has recovered, for the off delay ─────── alarm

It has recovered once its score has been below the release level for some rows since it was last over the
limit. A score that has lately kept coming back needs more such rows, so a wavering fault is one long alarm.
Just after a clear the plant is still settling, and a new alarm must last a few rows before it is raised.
A gap ends that, since a sensor's next burst may be a day later.

A row without a score (warming after a gap, or blind) changes nothing, so an open alarm stays open.
A stopped plant closes it. A warning is a second latch, on the detector's `concern`.

An asset's state is its latest DECISION. Each row changes that record, and takes a copy of it.
"""

from enum import IntEnum

import msgspec
import numpy as np

from monitor.core.compiled import Fields, Record, compiled, inlined, record_type
from monitor.core.rules import Rules
from monitor.core.stages import NONE, TOP_CHANNELS, Memory, Trouble


class State(IntEnum):
    WARMING = 0
    NORMAL = 1
    ALARM = 2
    STOPPED = 3
    BLIND = 4


class Change(IntEnum):
    """The types of event, in the order in which one row sends them. Each is a bit of `changes`."""

    SENSORS = 1  # The set of faulty sensors changes.
    BLIND = 2  # Too few channels are left to judge, or the asset is silent.
    RESTORED = 4
    WARNING = 8
    RAISED = 16
    DIAGNOSED = 32  # The alarm's name has settled, or has been replaced.
    CHANGED = 64  # A further channel has gone wrong during the alarm.
    CLEARED = 128
    WARNING_CLEARED = 256
    WORSENED = 512  # The alarm has reached a stage of severity that it had not before.


EVERY_CHANGE = sum(Change)


class Delays(msgspec.Struct, frozen=True):
    """Seconds, by the samples' own timestamps."""

    on: float = 0
    off: float = 0


DECISION = record_type(
    [
        ("time", np.int64),
        ("changes", np.int64),
        ("state", np.int8),
        ("alarm", bool),
        ("warning", bool),
        ("blind", bool),
        ("score", float),
        ("distance", float),
        # Of the latest alarm.
        ("onset", np.int64),
        ("raised", np.int64),
        ("diagnosis", np.int64),
        ("confidence", float),
        # Of the latest alarm or warning: the channels most responsible.
        ("top", np.int32, (TOP_CHANNELS,)),
        ("actual", float, (TOP_CHANNELS,)),
        ("expected", float, (TOP_CHANNELS,)),
        ("usual", float, (TOP_CHANNELS,)),
    ]
)
TIMERS = record_type(
    [
        ("last_score", float),
        ("unusual", bool),
        ("unusual_since", np.int64),
        ("side", np.int64),  # 1 over the limit, -1 under the release level, and 0 between
        ("side_since", np.int64),
        ("side_rows", np.int64),
        ("recovered", float),
        ("wavers", float),  # recent returns over the limit, fading
        ("aftermath", float),  # rows left of it
        ("concerned_rows", np.int64),
        ("alarm_rows", np.int64),
        ("rows_since_news", np.int64),
        ("worst_stage", np.int64),  # of this alarm
        ("name_rows", np.int64),  # for which the diagnosis has been the same
        ("announced", np.int64),  # the diagnosis, or NONE
        ("regime", np.int64),
    ]
)


def fields(channels: int, names: int) -> Fields:
    return [
        ("latest", DECISION),
        ("timers", TIMERS),
        ("sensors", np.int8, (channels,)),
        ("trouble_rows", np.int16, (channels,)),
        ("probabilities", float, (names,)),
    ]


@compiled
def decide(
    boxed_rules: np.ndarray,
    on_delay: float,
    off_delay: float,
    latest: np.ndarray,
    all_timers: np.ndarray,
    known_sensors: np.ndarray,
    trouble_rows: np.ndarray,
    rows: np.ndarray,
    actual: np.ndarray,
    expected: np.ndarray,
    usual: np.ndarray,
    sensors: np.ndarray,
    trouble: np.ndarray,
    decided: np.ndarray,
) -> tuple[int, int]:
    """Fills `decided`, but for the names. Returns how many rows have an alarm, and how many have events."""
    rules = boxed_rules[0]
    in_alarm = eventful = 0
    for number in range(len(rows)):
        row = rows[number]
        asset, timers = latest[row.slot], all_timers[row.slot]
        was_alarm, was_warning, was_blind = asset.alarm, asset.warning, asset.blind
        asset.time, asset.changes = row.time, 0

        take_score(asset, timers, row)
        if row.gap:
            timers.aftermath = 0
        if row.stopped:
            asset.alarm = asset.warning = False
        elif not np.isnan(asset.score):
            latch_alarm(rules, on_delay, off_delay, row.patience, asset, timers)
        if row.ready:
            latch_warning(rules, asset, timers, row, was_alarm)
        if row.explained:
            take_blame(asset, row, actual[number], expected[number], usual[row.regime])
        asset.state = state_of(asset, row)

        mark(asset, was_blind, asset.blind, Change.BLIND.value, Change.RESTORED.value)
        mark(asset, was_warning, asset.warning, Change.WARNING.value, Change.WARNING_CLEARED.value)
        mark(asset, was_alarm, asset.alarm, Change.RAISED.value, Change.CLEARED.value)
        mark_sensors(asset, known_sensors[row.slot], sensors[number])
        if asset.alarm and (row.ready or row.past_hard_limit):
            mark_further_trouble(rules, asset, timers, row, trouble_rows[row.slot], trouble[number])
            mark_stage(asset, timers, row.stage)
        decided[number] = asset
        in_alarm += asset.alarm or was_alarm
        eventful += asset.changes != 0
    return in_alarm, eventful


@inlined
def take_score(asset: Record, timers: Record, row: Record) -> None:
    """While readings stand still the last score holds: briefly, or in trouble, as when a plant trips."""
    asset.score, asset.blind = np.nan, row.blind
    if row.ready:
        asset.score = timers.last_score = row.score
        asset.distance = row.distance
    elif row.past_hard_limit:
        asset.score = row.score
    elif row.stalled and timers.last_score > 0 and (asset.alarm or timers.last_score > 1 or not row.blind):
        asset.score, asset.blind = timers.last_score, False
    if row.stopped:
        asset.score, timers.last_score, timers.side = np.nan, 0, 0
    if not timers.unusual:
        timers.unusual_since = row.time
    timers.unusual = row.ready and not row.quiet


@inlined
def latch_alarm(
    rules: Record, on_delay: float, off_delay: float, patience: int, asset: Record, timers: Record
) -> None:
    side = 1 if asset.score > 1 else -1 if asset.score < rules.release else 0
    if side != timers.side:
        timers.side, timers.side_since, timers.side_rows = side, asset.time, 0
    timers.side_rows += 1
    timers.wavers *= rules.wavering_memory
    lasted = asset.time - timers.side_since

    if not asset.alarm:
        delay = max(patience, rules.aftermath_delay if timers.aftermath > 0 else 0)
        timers.aftermath = max(timers.aftermath - 1, 0)
        if side == 1 and timers.side_rows > delay and lasted >= on_delay:
            asset.alarm, asset.onset, asset.raised = True, timers.unusual_since, asset.time
            timers.recovered = 0
    elif side == 1:
        timers.wavers += timers.recovered > 0
        timers.recovered = 0
    elif side == -1:
        timers.recovered += 1
        if timers.recovered >= rules.recovery + rules.wavering * timers.wavers and lasted >= off_delay:
            asset.alarm, timers.aftermath = False, rules.aftermath_rows
            timers.wavers += 1  # If it comes back soon, this was no recovery.


@inlined
def latch_warning(rules: Record, asset: Record, timers: Record, row: Record, was_alarm: bool) -> None:
    """None starts during an alarm, or just before a sudden one, where it would say less than is known."""
    timers.concerned_rows = timers.concerned_rows + 1 if row.concern > 1 and not was_alarm else 0
    if timers.concerned_rows > rules.warning_rows:
        asset.warning = True
    elif row.concern < rules.release:
        asset.warning = False


@inlined
def take_blame(
    asset: Record, row: Record, actual: np.ndarray, expected: np.ndarray, usual: np.ndarray
) -> None:
    for place in range(TOP_CHANNELS):
        channel = asset.top[place] = row.top[place]
        if channel != NONE:
            asset.actual[place], asset.expected[place] = actual[channel], expected[channel]
            asset.usual[place] = usual[channel]


@inlined
def state_of(asset: Record, row: Record) -> int:
    if row.stopped:
        return State.STOPPED.value
    if asset.blind:
        return State.BLIND.value
    if asset.alarm:
        return State.ALARM.value
    return State.WARMING.value if np.isnan(asset.score) else State.NORMAL.value


@inlined
def mark(asset: Record, before: bool, after: bool, begins: int, ends: int) -> None:
    if after != before:
        asset.changes |= begins if after else ends


@inlined
def mark_sensors(asset: Record, known: np.ndarray, sensors: np.ndarray) -> None:
    for channel in range(len(sensors)):
        if known[channel] != sensors[channel]:
            known[channel] = sensors[channel]
            asset.changes |= Change.SENSORS.value


@inlined
def mark_stage(asset: Record, timers: Record, stage: int) -> None:
    """An alarm's first stage is no news, nor is the first after a change of model."""
    if asset.changes & Change.RAISED.value or not timers.worst_stage:
        timers.worst_stage = stage
    elif stage > timers.worst_stage:
        timers.worst_stage = stage
        asset.changes |= Change.WORSENED.value


@inlined
def mark_further_trouble(
    rules: Record, asset: Record, timers: Record, row: Record, trouble_rows: np.ndarray, trouble: np.ndarray
) -> None:
    """Channels that are news are marked in `trouble`, for the event.

    Once an event has listed one, its rows of trouble are negative, and count up to zero while it is well.
    """
    if asset.changes & Change.RAISED.value:
        timers.alarm_rows, timers.rows_since_news, timers.regime = 0, 0, row.regime
        for channel in range(len(trouble)):
            trouble_rows[channel] = 0
    timers.alarm_rows += 1
    # What `raised` and `diagnosed` list is what the alarm is about, unless it is there for want of better.
    for place in range(TOP_CHANNELS if timers.alarm_rows == 1 or timers.alarm_rows == rules.sure_rows else 0):
        channel = asset.top[place]
        if channel != NONE and (place == 0 or trouble[channel] != Trouble.NONE.value):
            trouble_rows[channel] = -rules.told_rows
    timers.rows_since_news += 1
    if row.regime != timers.regime:
        timers.regime, timers.rows_since_news = row.regime, -rules.changeover_rows
    may_tell = timers.rows_since_news > rules.changed_rows
    for channel in range(len(trouble)):
        if trouble_rows[channel] < 0:
            is_well = not trouble[channel] and channel != asset.top[0]
            trouble_rows[channel] = trouble_rows[channel] + 1 if is_well else -rules.told_rows
            continue
        trouble_rows[channel] = trouble_rows[channel] + 1 if trouble[channel] == Trouble.ALARM.value else 0
        if may_tell and trouble_rows[channel] >= rules.trouble_rows:
            trouble_rows[channel], trouble[channel] = -rules.told_rows, Trouble.NEWS.value
            asset.changes |= Change.CHANGED.value
            timers.rows_since_news = 0


@compiled
def announce(
    boxed_rules: np.ndarray,
    latest: np.ndarray,
    all_timers: np.ndarray,
    held: np.ndarray,
    rows: np.ndarray,
    choices: np.ndarray,
    probabilities: np.ndarray,
    decided: np.ndarray,
) -> None:
    """Give alarms their names. A row without a choice keeps the name and the probabilities of the one before.

    A name is announced once: when it has been sure for a few rows, or has stayed doubtful for more.
    """
    rules = boxed_rules[0]
    for number in range(len(rows)):
        slot, decision, choice = rows[number].slot, decided[number], choices[number]
        if not (decision.alarm or decision.changes & Change.CLEARED.value):
            continue
        asset, timers = latest[slot], all_timers[slot]
        if decision.changes & Change.RAISED.value:
            timers.announced, timers.name_rows = NONE, 0
            asset.diagnosis = held.shape[1] - 1  # unknown, until a row has a score of its own
            for name in range(held.shape[1]):
                held[slot, name] = name == asset.diagnosis
        if decision.alarm and choice != NONE:
            timers.name_rows = timers.name_rows + 1 if choice == asset.diagnosis else 1
            asset.diagnosis = choice
            for name in range(held.shape[1]):
                held[slot, name] = probabilities[number, name]
        for name in range(held.shape[1]):
            probabilities[number, name] = held[slot, name]
        asset.confidence = held[slot, asset.diagnosis]
        decision.diagnosis, decision.confidence = asset.diagnosis, asset.confidence

        if decision.alarm and asset.diagnosis != timers.announced:
            needed = rules.sure_rows if asset.confidence >= rules.review_below else rules.doubtful_rows
            if timers.name_rows >= (needed if timers.announced == NONE else rules.renamed_rows):
                timers.announced = asset.diagnosis
                decision.changes |= Change.DIAGNOSED.value


def resume(rules: Rules, memory: Memory, slots: np.ndarray, latest: np.ndarray) -> None:
    """An open alarm keeps its id and its name, and may not clear until the new charts have caught up."""
    timers = np.zeros(len(slots), TIMERS)
    timers["announced"], timers["last_score"] = latest["diagnosis"], np.nan_to_num(latest["score"])
    timers["recovered"] = -rules.handover_rows * latest["alarm"]
    memory["latest"][slots], memory["timers"][slots], memory["probabilities"][slots] = latest, timers, 0
    memory["probabilities"][slots, latest["diagnosis"]] = latest["confidence"]


def fall_silent(asset: Record) -> bool:
    """No more rows come. Whether that is news; the next good row sends `restored`."""
    news = not asset["blind"]
    asset["blind"], asset["state"], asset["score"] = True, State.BLIND, np.nan
    return news
