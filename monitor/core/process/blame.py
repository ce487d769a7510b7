"""Which tags are in trouble, and in what order to list them.

A fault in one tag spoils the predictions of its neighbours, so their charts rise too. A tag is in trouble
if it has left its envelope, or if it best explains the errors that remain. From then on it is left out of the
others' predictions, which clears the innocent, and keeps its own expected value from following it.

This is reconstruction-based contribution, one tag at a time: Alcala and Qin, "Reconstruction-based
contribution for process monitoring", Automatica 45 (2009).
"""

import numpy as np

from monitor.core.charts import advance, ratio_of
from monitor.core.compiled import Record, clip, inlined, record_type
from monitor.core.process.baselines import ERROR, KINDS, LEVEL, LONG_ERROR, SLOW_LEVEL, SURPRISE
from monitor.core.process.statistics import Work
from monitor.core.process.windows import Sample
from monitor.core.stages import NONE, Trouble, rank

# What is remembered of one tag. Each is smoothed, and scaled.
EVIDENCE = record_type(
    [
        ("shift", np.float32),  # its level
        ("bias", np.float32),  # its error
        ("claim", np.float32),  # the same in deviations, by the account of all others, in trouble or not
        ("jitter", np.float32),  # its squared steps, over their usual size
        ("unrest", np.float32),  # its surprise
        ("departure", np.float32),  # its squared distance from its expected value
        ("surprise", np.float32),  # the state that this chart would have without the other tags in trouble
        ("surprised", np.float32),  # not smoothed: the rows for which its surprise has lasted
    ]
)


@inlined
def remember(
    rules: Record,
    variances: np.ndarray,
    rows: int,
    evidence: np.ndarray,
    sample: Sample,
    surprises: np.ndarray,
    work: Work,
) -> None:
    """`rows` have been remembered before. Close neighbours' claims differ little, so those average more."""
    weight, trusted, cells, window = rules.blame_weight, sample.trusted, sample.cells, sample.window
    claim_weight = max(1 / (rows + 1 / weight), rules.claim_weight)
    for number in range(len(evidence)):
        tag = evidence[number]
        if not rows:
            tag.shift = tag.bias = tag.claim = tag.jitter = tag.unrest = tag.departure = tag.surprised = 0
        if not np.isnan(trusted[number]):
            tag.shift += weight * (window[number] - tag.shift)
            tag.bias += weight * (work.statistics[ERROR, number] - tag.bias)
            tag.claim += claim_weight * (work.whole_pull[number] * np.sqrt(variances[number]) - tag.claim)
            tag.jitter += weight * (cells[number].jitter - tag.jitter)
            tag.unrest += weight * (surprises[number] - tag.unrest)
            tag.departure += weight * ((window[number] - work.expected[number]) ** 2 - tag.departure)


@inlined
def follow_surprises(
    rules: Record,
    charts: np.ndarray,
    states: np.ndarray,
    spared: bool,
    evidence: np.ndarray,
    trouble: np.ndarray,
    trusted: np.ndarray,
    surprises: np.ndarray,
) -> None:
    """These are for blame alone. The score keeps its own charts, so that a wrong culprit hides nothing."""
    most = 0.0
    for number in range(len(evidence) if spared else 0):
        if not (trouble[number] or np.isnan(trusted[number])):
            most = max(most, evidence[number].unrest)
    for number in range(len(evidence)):
        tag = evidence[number]
        if not spared:
            tag.surprise = states[SURPRISE, number]
        elif not np.isnan(trusted[number]):
            is_echo = trouble[number] != Trouble.ALARM.value and tag.unrest < rules.echo * most
            surprise = min(surprises[number], 1) if is_echo else surprises[number]
            tag.surprise = advance(charts[SURPRISE, number], tag.surprise, surprise)
        # A chart that waits out bursts is slow to pass its limit on noise, so the uncapped surprise counts.
        is_over = spared and tag.surprise > rules.acquittal and tag.unrest > charts[SURPRISE, number].limit
        tag.surprised = clip(tag.surprised + (1 if is_over else -rules.calming), 0, 2 * rules.burst_rows)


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
def jumps_about(rules: Record, sensor: Record, evidence: Record) -> bool:
    """More than it ever did when healthy, as at a batch's next step or a change of load."""
    return evidence.jitter > max(rules.jittery, sensor.bursts)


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


@inlined
def list_channels(
    rules: Record,
    sensors: np.ndarray,
    evidence: np.ndarray,
    trouble: np.ndarray,
    trusted: np.ndarray,
    cells: np.ndarray,
    row: Record,
    work: Work,
) -> None:
    """Those in trouble, by how far they are from their expected values.

    Where no tag accounts for the score, as with wear or a probe, those that are furthest from normal.
    """
    blame, worst = work.spare, Trouble.NONE.value
    for tag in range(len(trouble)):
        worst = max(worst, trouble[tag])
    accounted_for = worst >= (Trouble.ALARM.value if row.score > 1 else Trouble.WARNING.value)
    for tag in range(len(trouble)):
        own = evidence[tag]
        if accounted_for and trouble[tag]:
            blame[tag] = 2 * trouble[tag] + below_one(own.departure)
        elif accounted_for:
            # One that jumps about with them is part of the picture, and says more than an old warning.
            unusually = jumps_about(rules, sensors[tag], own) or own.surprise > rules.release
            listed = (
                worst == Trouble.ALARM.value
                and own.jitter > rules.jittery
                and unusually
                and not sensors[tag].input
            )
            blame[tag] = 2 * Trouble.WARNING.value + 1 + below_one(own.jitter) if listed else 0
        elif sensors[tag].constant or not can_be_blamed(sensors[tag], trusted[tag], cells[tag]):
            blame[tag] = 0
        else:
            blame[tag] = own.claim**2 + own.shift**2 + own.unrest
    most = 0.0
    for tag in range(0 if accounted_for else len(blame)):
        most = max(most, blame[tag])
    for tag in range(0 if accounted_for else len(blame)):
        blame[tag] *= blame[tag] >= rules.worth_listing * most
    rank(blame, row)


@inlined
def below_one(size: float) -> float:
    """Keeps the order of sizes, within one tier of blame."""
    return 1 - 1 / (1 + np.log1p(size))


@inlined
def severity(charts: np.ndarray, evidence: np.ndarray, trouble: np.ndarray) -> float:
    """The score without the charts' ceilings, so that it goes on rising with a fault."""
    worst = 0.0
    for tag in range(len(trouble)):
        if trouble[tag] == Trouble.ALARM.value:
            moved = ratio_of(charts[LEVEL, tag], evidence[tag].shift)
            errs = ratio_of(charts[ERROR, tag], evidence[tag].bias)
            worst = max(
                worst, abs(moved), abs(errs), np.sqrt(evidence[tag].unrest / charts[SURPRISE, tag].limit)
            )
    return worst
