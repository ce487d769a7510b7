"""The reports: each is one HTML file, with no script and nothing to fetch."""

from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from monitor.core.model import Model
from monitor.core.run import Run
from monitor.data.atomic import replacing
from monitor.reports import comparison, detection, diagnosis, discovery, tuning
from monitor.reports.charts import BLUE, GREY, RED, Axis, Cell, Code, Plot, Section, Series, Table
from monitor.reports.comparison import Trial, labelled_scores
from monitor.reports.diagnosis import Space
from monitor.reports.evaluation import Evaluation
from monitor.training.discover import Discovery
from monitor.training.splits import Split
from monitor.training.tuning import Search

MOST_CURVES = 10


def write(path: Path, title: str, subtitle: str, sections: list[Section]) -> None:
    source = files(__package__).joinpath("report.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    sections = [section for section in sections if section.note or any(section.parts)]
    with replacing(path) as file:
        file.write(
            template.render(title=title, subtitle=subtitle, sections=sections)
            .strip()
            .encode(errors="replace")
        )


def method_of(model: Model) -> dict[str, str]:
    return model.notes.get("settings", {}).get("method", {})


def model_sections(title: str, model: Model, runs: list[Run], evaluation: Evaluation) -> list[Section]:
    scored = labelled_scores(runs, evaluation)
    labels, names, confidence = diagnosis.alarmed_rows(model, runs, evaluation)
    curves = detection.roc_plot({"score": scored}), diagnosis.calibration_plot(labels, names, confidence)
    sections = [
        Section(title, [detection.headline(evaluation), *curves, detection.fault_table(evaluation, *scored)])
    ]
    if model.namer and len(labels):
        sections.append(Section("Confusion matrix", [diagnosis.confusion_table(labels, names)]))
    if space := Space.of(model, runs, evaluation):
        spectrum = diagnosis.spectrum_plot(space, method_of(model).get("projection") == "keca")
        plots = [*space.scatters(), diagnosis.accuracy_plot({"accuracy": space}), spectrum]
        sections.append(Section("The projected space", plots))
    return [*sections, detection.control_charts(runs, evaluation)]


def write_evaluation(path: Path, model: Model, runs: list[Run], evaluation: Evaluation) -> None:
    method = method_of(model)
    subtitle = (
        f"Method: {method.get('projection', '-')}. Classifier: {method.get('classifier', '-')}. "
        f"Channels: {len(model.channels):,}. Runs: {len(runs):,}. Rows: {sum(map(len, runs)):,}."
    )
    write(path, "Evaluation", subtitle, model_sections("Results", model, runs, evaluation))


def write_comparison(path: Path, split: Split, trials: list[Trial]) -> None:
    """`trials` come best first."""
    rows: list[list[str | Cell]] = [[*trial.row()] for trial in trials]
    for row, trial in zip(rows, trials, strict=True):
        row[1], row[4] = detection.share_cell(trial.equal_fdr), detection.share_cell(trial.cdr)
    note = (
        f"For FDR at equal FAR, each limit is moved until {100 * trials[0].settings.far:g}% of the normal "
        "test rows are over it. The other figures use the limits as trained."
    )
    leaders = {trial.name: trial for trial in trials[:MOST_CURVES]}
    spaces = {
        name: space for name, t in leaders.items() if (space := Space.of(t.model, split.test, t.evaluation))
    }
    curves = [
        detection.roc_plot({name: labelled_scores(split.test, t.evaluation) for name, t in leaders.items()}),
        diagnosis.accuracy_plot(spaces) if spaces else None,
    ]
    best, faults = trials[0], trials[0].evaluation.rates.faults
    shares = [[t.evaluation.rates.named[f] / t.evaluation.rates.rows[f] for f in faults] for t in trials]
    by_fault = [
        [trial.name, *(Cell(f"{100 * share:.0f}", shade=0.85 * share**2) for share in each)]
        for trial, each in zip(trials, shares, strict=True)
    ]
    sections = [
        Section("Ranking", [Table(comparison.HEADER, rows, note), *curves]),
        Section(
            "By fault",
            [
                Table(
                    ("Method", *faults),
                    by_fault,
                    "Rows both alarmed and named rightly, in per cent.",
                    "matrix",
                )
            ],
        ),
        *model_sections(f"The best: {best.name}", best.model, split.test, best.evaluation),
    ]
    write(path, "Comparison of methods", str(split), sections)


def write_tuning(path: Path, split: Split, search: Search, best: Trial) -> None:
    merits = np.array(list(search.merits.values()))
    up = Axis(
        "Merit",
        span=(max(merits.min(), merits.max() - 1) - 0.02, min(merits.max() + 0.02, 1)),
        format="{:.0%}",
    )
    plots, chosen = [], search.values(search.best)
    for name, tried in search.sensitivity().items():
        ladder = search.ladders[name]
        across = Axis("", span=(-0.4, len(ladder) - 0.6), ticks=dict(enumerate(map(tuning.shown, ladder))))
        series = [
            Series("tried", [ladder.index(value) for value in tried], list(tried.values()), BLUE, "joined"),
            Series("chosen", [ladder.index(chosen[name])], [tried.get(chosen[name], np.nan)], RED, "marks"),
        ]
        plots.append(Plot(name, across, up, series, width=340, height=190, legend=False))
    numbers = np.arange(len(merits)) + 1
    series = [
        Series("best so far", numbers, np.maximum.accumulate(merits)),
        Series("each trial", numbers, merits, GREY, "marks"),
    ]
    progress = Plot(
        "The search", Axis("Trial", span=(0, max(6, len(merits) + 1))), up, series, width=1080, height=220
    )
    note = (
        "Merit is the share of faulty rows both alarmed and named rightly, less a price for excess false "
        "alarms. Each chart moves one parameter and leaves the others as they started; red was chosen."
    )
    sections = [
        Section(
            "Sensitivity", [Table(tuning.HEADER, tuning.sensitivity_rows(search)), *plots, progress], note
        ),
        Section("Settings", [Code(tuning.settings_file(best.settings))]),
        *model_sections(
            "The chosen model, on the rows that chose it", best.model, split.test, best.evaluation
        ),
    ]
    write(path, f"Tuning of {best.name}", f"{split} {tuning.outcome(search)}", sections)


def write_discovery(path: Path, found: Discovery) -> None:
    write(path, "Candidate faults and modes", discovery.outcome(found), discovery.discovery_sections(found))
