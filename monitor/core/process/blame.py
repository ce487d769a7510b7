"""Which tags are in trouble.

A fault in one tag spoils the predictions of its neighbours, so their charts rise too. A tag is in trouble
if it has left its envelope, or if it best explains the errors that remain. From then on it is left out of the
others' predictions, which clears the innocent, and keeps its own expected value from following it.

This is reconstruction-based contribution, one tag at a time: Alcala and Qin, "Reconstruction-based
contribution for process monitoring", Automatica 45 (2009).
"""

import numpy as np

from monitor.core.charts import ratio_of
from monitor.core.compiled import Record, inlined
from monitor.core.process.baselines import ERROR, KINDS, LEVEL, LONG_ERROR, SLOW_LEVEL
from monitor.core.process.evidence import below_one, jumps_about
from monitor.core.stages import NONE, Trouble


@inlined
def judge(
    rules: Record,
    sensors: np.ndarray,
    charts: np.ndarray,
    states: np.ndarray,
    spreads: np.ndarray,
    evidence: np.ndarray,
    trouble: np.ndarray,
    trusted: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Moves tags into and out of trouble. Returns how many are in it."""
    troubled, rival = 0, 0.0
    for tag in range(len(trouble)):
        troubled += trouble[tag] != 0
        if not trouble[tag] and can_be_blamed(sensors[tag], trusted[tag], cells[tag]):
            rival = max(rival, abs(evidence[tag].claim))
    alone, troubled = troubled == 1, 0
    for tag in range(len(trouble)):
        own, value = evidence[tag], trusted[tag]
        trouble[tag] = review(
            rules, sensors[tag], charts, states, own, trouble[tag], tag, value, alone, rival
        )
        troubled += trouble[tag] != 0

    culprit, strongest, rival = NONE, 0.0, 0.0
    for tag in range(len(trouble)):
        if not trouble[tag] and can_be_blamed(sensors[tag], trusted[tag], cells[tag]):
            # Beside a tag in trouble, a claim may be that one's doing.
            error = abs(evidence[tag].bias / spreads[tag] if troubled else evidence[tag].claim)
            against = suspicion(rules, sensors[tag], charts, states, evidence[tag], error, tag)
            rival = max(rival, error)
            if against > strongest:
                culprit, strongest = tag, against
    # It is not named while a tag whose own charts are still quiet explains the errors better.
    if culprit == NONE or is_outdone(rules, strongest, rival):
        return troubled
    trouble[culprit] = degree(rules, states, evidence[culprit], trouble[culprit], culprit)
    for tag in range(len(trouble)):
        if not trouble[tag]:  # Their errors so far may have been the culprit's doing.
            evidence[tag].bias = evidence[tag].departure = 0
    return troubled + 1


@inlined
def can_be_blamed(sensor: Record, value: float, cell: Record) -> bool:
    return not sensor.input and (cell.skipped or not np.isnan(value))


@inlined
def review(
    rules: Record,
    sensor: Record,
    charts: np.ndarray,
    states: np.ndarray,
    evidence: Record,
    trouble: int,
    tag: int,
    value: float,
    alone: bool,
    rival_claim: float,
) -> int:
    """A tag's trouble by its own charts. It takes no more to blame one that has left its envelope."""
    if value < sensor.hard_low or value > sensor.hard_high:
        return Trouble.ALARM.value
    moved = max(urgency(charts, states, LEVEL, tag), urgency(charts, states, SLOW_LEVEL, tag))
    if moved <= 1 and not trouble:
        return Trouble.NONE.value
    errs = abs(ratio_of(charts[ERROR, tag], evidence.bias)) / rules.far_off
    errs = max(errs, urgency(charts, states, ERROR, tag))
    if alone or is_off_now(rules, charts[LONG_ERROR, tag], states[LONG_ERROR, tag], evidence):
        errs = max(errs, urgency(charts, states, LONG_ERROR, tag))
    jitters = min(evidence.surprise, evidence.jitter / rules.jittery)
    # If it has not itself moved, and another explains the errors better, it was the victim.
    victim = alone and is_outdone(rules, abs(evidence.claim), rival_claim)
    in_line = errs <= rules.acquittal and evidence.surprised <= rules.burst_rows
    if max(moved, jitters) <= rules.acquittal and (in_line or victim) and not np.isnan(value):
        return Trouble.NONE.value
    return degree(rules, states, evidence, trouble, tag)


@inlined
def suspicion(
    rules: Record,
    sensor: Record,
    charts: np.ndarray,
    states: np.ndarray,
    evidence: Record,
    error: float,
    tag: int,
) -> float:
    """The evidence, in deviations, against a tag that jitters or errs too much. Otherwise 0.

    A brief surprise is none, since a neighbour that is not yet known to be in trouble would cause it.
    """
    if evidence.surprise > 1 and jumps_about(rules, sensor, evidence):
        return np.sqrt(error**2 + evidence.jitter)
    if abs(ratio_of(charts[ERROR, tag], evidence.bias)) > rules.far_off:
        return error
    for kind in (ERROR, LONG_ERROR):
        off_now = is_off_now(rules, charts[kind, tag], states[kind, tag], evidence)
        if off_now and urgency(charts, states, kind, tag) > 1:
            return error
    # Noise leaves no error, so among such tags the most surprising one is taken.
    return np.hypot(error, below_one(evidence.unrest)) if evidence.surprised > rules.burst_rows else 0.0


@inlined
def is_off_now(rules: Record, chart: Record, state: float, evidence: Record) -> bool:
    """Without that a slow chart proves nothing: if a neighbour wound it up, it takes a while to unwind."""
    return np.sign(state) * evidence.bias > rules.acquittal * chart.limit * min(chart.warning, 1)


@inlined
def is_outdone(rules: Record, claim: float, rival_claim: float) -> bool:
    return rival_claim > rules.outdone * max(claim, rules.least_claim)


@inlined
def degree(rules: Record, states: np.ndarray, evidence: Record, trouble: int, tag: int) -> int:
    highest, needed = evidence.surprise, rules.acquittal if trouble == Trouble.ALARM.value else 1
    for kind in range(LEVEL, KINDS):
        highest = max(highest, abs(states[kind, tag]))
    alarms = highest > needed or evidence.surprised > rules.burst_rows
    return Trouble.ALARM.value if alarms else Trouble.WARNING.value


@inlined
def urgency(charts: np.ndarray, states: np.ndarray, kind: int, tag: int) -> float:
    """1 where a chart first says anything: at its warning level, or else at its limit."""
    return abs(states[kind, tag]) / min(charts[kind, tag].warning, 1)
