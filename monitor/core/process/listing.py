"""The tags that an alarm or a warning lists, in their order, and how severe their trouble is."""

import numpy as np

from monitor.core.charts import ratio_of
from monitor.core.compiled import Record, inlined
from monitor.core.process.baselines import ERROR, LEVEL, SURPRISE
from monitor.core.process.blame import can_be_blamed
from monitor.core.process.evidence import below_one, jumps_about
from monitor.core.process.statistics import Work
from monitor.core.stages import Trouble, rank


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
            jumps = own.jitter > rules.jittery and unusually and not sensors[tag].input
            listed = jumps and worst == Trouble.ALARM.value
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
def severity(charts: np.ndarray, evidence: np.ndarray, trouble: np.ndarray) -> float:
    """The score without the charts' ceilings, so that it goes on rising with a fault."""
    worst = 0.0
    for tag in range(len(trouble)):
        if trouble[tag] == Trouble.ALARM.value:
            moved = ratio_of(charts[LEVEL, tag], evidence[tag].shift)
            errs = ratio_of(charts[ERROR, tag], evidence[tag].bias)
            surprises = np.sqrt(evidence[tag].unrest / charts[SURPRISE, tag].limit)
            worst = max(worst, abs(moved), abs(errs), surprises)
    return worst
