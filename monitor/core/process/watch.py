"""A row's way from its window, through its charts, to its blame.

These steps share one loop, since the tags that a row puts in trouble do not help to predict the next.
"""

from typing import NamedTuple

import numpy as np

from monitor.core.compiled import Record, compiled, dense, inlined, record_type
from monitor.core.process import hard_limits
from monitor.core.process.baselines import KINDS, SLOW_LEVEL, USUAL, Regimes, RowMatrices, WindowMatrices
from monitor.core.process.blame import judge
from monitor.core.process.evidence import follow_surprises, remember
from monitor.core.process.holes import Solver
from monitor.core.process.listing import list_channels, severity
from monitor.core.process.score import advance_charts, stand_in_for_missing
from monitor.core.process.statistics import (
    Work,
    fast_statistics,
    slow_statistics,
    wear_statistic,
    weigh_jumps,
)
from monitor.core.process.surprises import Surprises, find_surprises, spare_neighbours
from monitor.core.process.windows import Sample, keep, slide

WATCH = record_type(
    [
        ("started", bool),
        ("remembered", np.int64),  # rows of evidence for blame, which is dropped while all is quiet
        ("troubled", np.int64),  # how many tags
        ("distance", float),
        ("fast_score", float),
    ]
)


class Findings(NamedTuple):
    """One entry a row."""

    expected: np.ndarray
    trouble: np.ndarray
    statistics: np.ndarray  # Only calibration asks for these. Otherwise it has no rows.


@compiled
def watch_rows(
    boxed_rules: np.ndarray,
    windows_only: bool,
    always_blame: bool,
    all_sensors: np.ndarray,
    regimes: Regimes,
    all_charts: np.ndarray,
    banks: np.ndarray,
    doubts: np.ndarray,
    window_matrices: WindowMatrices,
    matrices: RowMatrices,
    slides: np.ndarray,
    all_past: np.ndarray,
    all_rests: np.ndarray,
    watches: np.ndarray,
    all_states: np.ndarray,
    all_jumps: np.ndarray,
    all_worn: np.ndarray,
    all_trouble: np.ndarray,
    all_evidence: np.ndarray,
    rows: np.ndarray,
    trusted: np.ndarray,
    cells: np.ndarray,
    windows: np.ndarray,
    found: Findings,
    work: Work,
    surprises: Surprises,
    solver: Solver,
    sound_solver: Solver,
) -> None:
    rules = boxed_rules[0]
    tags, statistics = trusted.shape[1], work.statistics
    for number in range(len(rows)):
        row, values, window = rows[number], trusted[number], windows[number]
        watch, states, jumps = watches[row.slot], dense(all_states[row.slot]), dense(all_jumps[row.slot])
        worn, trouble = dense(all_worn[row.slot]), dense(all_trouble[row.slot])
        past, rests, evidence = dense(all_past[row.slot]), dense(all_rests[row.slot]), all_evidence[row.slot]
        regime, charts, bank = regimes.facts[row.regime], all_charts[row.regime], banks[row.regime]
        sensors, relations = all_sensors[row.baseline], regime.relations
        means, scales = regimes.means[row.regime], regimes.scales[row.regime]
        sample = Sample(sensors, means, scales, values, cells[number], window, past)

        # The window.
        watch.started &= not row.stopped
        slide(rules, regime.place, slides[row.slot], row, sample)
        for tag in range(tags if regime.unsure else 0):
            jumps[tag].unseen += row.steps
        if not row.ready:
            row.past_hard_limit &= not row.stopped
            if row.past_hard_limit:
                row.score = hard_limits.score(sensors, scales, values)
                hard_limits.blame(sensors, scales, values, row, found.trouble[number], work.spare)
                for tag in range(tags):
                    found.expected[number, tag] = means[tag]
            continue
        find_surprises(rules, window_matrices, relations, rests, row, sample, surprises, solver)
        if not watch.started:
            start(watch, sensors, bank, states, jumps, worn, trouble, window)
        spared = 0 < watch.troubled <= rules.most_spared
        if spared:
            spare_neighbours(window_matrices, relations, trouble, sample, surprises, sound_solver)
        keep(sample)
        if windows_only:
            continue

        # What each chart is given.
        fast_statistics(window, surprises.raw, statistics)
        if regime.unsure:
            weigh_jumps(rules, doubts[row.regime], jumps, sample, statistics)
        distance = slow_statistics(
            matrices, regime, watch.troubled, trouble, row.missing, values, window, work
        )
        wear = wear_statistic(rules, charts[SLOW_LEVEL, tags], matrices.wear[relations], worn, work)
        statistics[SLOW_LEVEL, tags] = wear
        if row.missing:
            stand_in_for_missing(bank, states, trouble, values, cells[number], statistics)

        # The score.
        advance_charts(rules, watch, bank, states, statistics, trouble, evidence, work.peaks, row)
        if row.past_hard_limit:
            row.score = max(row.score, hard_limits.score(sensors, scales, values))
        row.quiet &= row.score < regime.usual_score
        row.distance = watch.distance = watch.distance + rules.blame_weight * (distance - watch.distance)

        # The blame.
        variances, spreads = matrices.variances[relations], matrices.spreads[relations]
        suspect = row.score > rules.release or row.concern > rules.release
        if watch.troubled or suspect or always_blame or not row.quiet:
            remember(rules, variances, watch.remembered, evidence, sample, surprises.own, work)
            follow_surprises(rules, charts, states, spared, evidence, trouble, values, surprises.own)
            watch.remembered += 1
        else:
            watch.remembered = 0
        if watch.troubled or suspect:
            watch.troubled = judge(
                rules, sensors, charts, states, spreads, evidence, trouble, values, cells[number]
            )
        if suspect or always_blame:
            list_channels(rules, sensors, evidence, trouble, values, cells[number], row, work)
        if row.score > 1:
            row.score = max(row.score, severity(charts, evidence, trouble))

        for tag in range(tags):
            found.expected[number, tag] = means[tag] + scales[tag] * work.expected[tag]
            found.trouble[number, tag] = trouble[tag]
        for kind in range(KINDS if len(found.statistics) else 0):
            for column in range(tags + 1):
                found.statistics[number, kind, column] = statistics[kind, column]


@inlined
def start(
    watch: Record,
    sensors: np.ndarray,
    bank: np.ndarray,
    states: np.ndarray,
    jumps: np.ndarray,
    worn: np.ndarray,
    trouble: np.ndarray,
    window: np.ndarray,
) -> None:
    watch.started, watch.remembered, watch.troubled, watch.distance, watch.fast_score = True, 0, 0, 1, 0
    for kind in range(KINDS):
        for column in range(states.shape[1]):
            states[kind, column] = bank[USUAL, kind, column]
    for tag in range(len(worn)):
        jumps[tag].level = 0 if sensors[tag].constant else window[tag]
        jumps[tag].jumped = worn[tag] = trouble[tag] = 0
