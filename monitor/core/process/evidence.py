"""What is remembered of each tag while its asset is not quiet, for `blame.py` to judge it by."""

import numpy as np

from monitor.core.charts import advance
from monitor.core.compiled import Record, clip, inlined, record_type
from monitor.core.process.baselines import ERROR, SURPRISE
from monitor.core.process.statistics import Work
from monitor.core.process.windows import Sample
from monitor.core.stages import Trouble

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
def jumps_about(rules: Record, sensor: Record, evidence: Record) -> bool:
    """More than it ever did when healthy, even at a batch's next step or a change of load."""
    return evidence.jitter > max(rules.jittery, sensor.bursts)


@inlined
def below_one(size: float) -> float:
    """Keeps the order of sizes, within one tier of blame."""
    return 1 - 1 / (1 + np.log1p(size))
