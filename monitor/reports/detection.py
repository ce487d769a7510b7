"""The report's view of detection: rates, control charts and the ROC."""

import numpy as np
from sklearn.metrics import auc, roc_curve

from monitor.core.decisions import Decisions
from monitor.core.run import NORMAL, UNLABELLED, Run
from monitor.core.times import rfc3339
from monitor.reports.charts import (
    AMBER,
    BLUE,
    RED,
    SHARE,
    Axis,
    Cell,
    Plot,
    Section,
    Series,
    Table,
    Tiles,
    colour,
)
from monitor.reports.evaluation import Evaluation
from monitor.reports.terminal import percent
from monitor.training.sampling import spread

MOST_CHARTS = 60
LOWEST_FAR = 1e-4


def share_cell(share: float | None) -> Cell:
    return Cell(percent(share), bar=share or 0, colour=BLUE if (share or 0) >= 0.8 else AMBER)


def rows_text(rows: float | None) -> str:
    return "-" if rows is None else f"{rows:.1f}"


def headline(evaluation: Evaluation) -> Tiles:
    rates = evaluation.rates
    return Tiles(
        [
            ("Detection (FDR)", percent(rates.mean_fdr), "mean over the faults"),
            (
                "False alarms (FAR)",
                percent(rates.far, 2),
                f"{rates.alarmed[NORMAL]:,} of {rates.rows[NORMAL]:,} normal rows",
            ),
            ("Diagnosis (CDR)", percent(rates.cdr()), "of alarmed faulty rows"),
            ("Delay", rows_text(evaluation.delay()), "rows from onset to alarm"),
        ]
    )


def fault_table(evaluation: Evaluation, labels: np.ndarray, scores: np.ndarray) -> Table | None:
    rates, rows = evaluation.rates, []
    for fault in rates.faults:
        either = (labels == fault) | (labels == NORMAL)
        area = f"{auc(*roc(labels[either], scores[either])):.3f}" if rates.rows[NORMAL] else "-"
        shares = share_cell(rates.fdr(fault)), share_cell(rates.cdr(fault))
        rows.append([fault, f"{rates.rows[fault]:,}", *shares, rows_text(evaluation.delay(fault)), area])
    return Table(("Fault", "Rows", "FDR", "CDR", "Delay (rows)", "AUC"), rows) if rows else None


def roc(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    far, fdr, _ = roc_curve(labels != NORMAL, scores)
    return far, fdr


def roc_plot(scored: dict[str, tuple[np.ndarray, np.ndarray]]) -> Plot | None:
    """From each model's labels and scores."""
    series, grid = [], np.geomspace(LOWEST_FAR, 1, 200)
    for number, (name, (labels, scores)) in enumerate(scored.items()):
        if not 0 < np.count_nonzero(labels == NORMAL) < len(labels):
            return None
        far, fdr = roc(labels, scores)
        series.append(
            Series(f"{name}: AUC {auc(far, fdr):.3f}", grid, np.interp(grid, far, fdr), colour(number))
        )
    if len(series) == 1:
        over = scores > 1
        series.append(
            Series(
                "the model's limit",
                [over[labels == NORMAL].mean()],
                [over[labels != NORMAL].mean()],
                RED,
                "marks",
            )
        )
    across = Axis(
        "Normal rows over the limit",
        "log",
        (LOWEST_FAR, 1),
        ticks={10.0**-n: f"{100 / 10**n:g}%" for n in range(5)},
    )
    return Plot(
        "ROC",
        across,
        Axis("Faulty rows over the limit", **SHARE),
        series,
        "What moving the limit would trade.",
    )


def control_charts(runs: list[Run], evaluation: Evaluation) -> Section:
    pairs = [pair for pair in zip(runs, evaluation.decisions, strict=True) if len(pair[0])]
    top = max(np.nanmax(decisions.score, initial=2) for _, decisions in pairs)
    span = (0, float(min(top * 1.05, 5)))
    width = 1080 if len(pairs) <= 4 else 340
    note = "The score against its limit (dashed): red during an alarm, and shaded during a labelled fault."
    if len(pairs) > MOST_CHARTS:
        note += f" {MOST_CHARTS} of the {len(pairs):,} runs are shown."
    charts = [control_chart(*pairs[number], span, width) for number in spread(len(pairs), MOST_CHARTS)]
    return Section("Control charts", charts, note)


def control_chart(run: Run, decisions: Decisions, span: tuple[float, float], width: int) -> Plot:
    """Each pixel's rows are drawn as their lowest and highest score, so that no peak is lost."""
    starts = np.unique(np.linspace(0, len(run), width, endpoint=False).astype(int))
    rows = starts.repeat(2) + 1
    score = np.column_stack(
        [extreme.reduceat(decisions.score, starts) for extreme in (np.fmin, np.fmax)]
    ).ravel()
    alarm = np.logical_or.reduceat(decisions.alarm, starts).repeat(2)
    faulty = np.zeros(len(starts), bool)
    if run.labels is not None:
        faulty = np.logical_or.reduceat((run.labels != NORMAL) & (run.labels != UNLABELLED), starts)
    edges = np.append(starts, len(run))[np.flatnonzero(np.diff(faulty, prepend=False, append=False))] + 1
    series = [
        Series("labelled as a fault", edges[::2], edges[1::2], AMBER, "spans"),
        Series("limit", [1, len(run)], [1, 1], "#1c2530", "dashes"),
        Series("score", rows, score),
        Series("alarm", rows, np.where(alarm, score, np.nan), RED),
    ]
    across = Axis(f"Rows from {rfc3339(run.times[0])}", span=(0, len(run)))
    return Plot(
        run.name,
        across,
        Axis("Score", span=span),
        series,
        width=width,
        height=150 + width // 20,
        legend=False,
    )
