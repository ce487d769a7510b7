from pathlib import Path
from typing import Any

import click

from monitor.cli._method import method_options
from monitor.cli._runs import FILE, data_argument, tell
from monitor.cli._trials import prepare_output, read_split, trial_options

SHOWN_TRIALS = 40  # and after them, only the improvements


@click.command()
@data_argument
@click.option(
    "-o", "--output", type=FILE, required=True, help="The TOML file to write, for train --settings."
)
@click.option("--search", "strategy", type=click.Choice(["grid", "swarm"]), default="grid")
@click.option(
    "--budget", type=click.FloatRange(0, 1e6), default=120, metavar="SECONDS", help="Time to search for."
)
@click.option(
    "--parameter", "names", multiple=True, metavar="NAME", help="Search only this one. Can be repeated."
)
@method_options
@trial_options
def tune(
    data: tuple[Path, ...],
    output: Path,
    strategy: Any,
    budget: float,
    names: tuple[str, ...],
    method: dict[str, Any],
    settings_path: Path | None,
    far: float | None,
    report: Path | None,
    **source: Any,
) -> None:
    """Search a method's parameters on held-out parts of the training data."""
    from monitor.data.atomic import replacing
    from monitor.reports import tuning
    from monitor.reports.comparison import Trial, run_trial
    from monitor.reports.html import write_tuning
    from monitor.reports.terminal import print_table
    from monitor.training.settings import Settings, read_settings
    from monitor.training.tuning import Search, value_of

    search = Search.of(read_settings(settings_path, {"far": far}, method), names)
    prepare_output(output, *data)
    prepare_output(report, *data, settings_path)
    split = read_split(data, (), **source)
    kept: list[Trial] = []  # only the first and the best, since a trial holds every decision

    def merit(settings: Settings) -> float:
        trial = run_trial(split, settings)
        kept[1:] = [max([*kept, trial], key=tuning.merit)]
        values = ((name, value_of(settings, name)) for name in search.ladders)
        changes = [f"{n} {tuning.shown(value)}" for n, value in values if value != value_of(search.start, n)]
        if len(search.merits) < SHOWN_TRIALS or kept[-1] is trial:
            tell(f"{tuning.merit(trial):6.1%}  {', '.join(changes) or 'as given'}")
        return tuning.merit(trial)

    search.run(merit, strategy, budget)
    with replacing(output) as file:
        file.write(tuning.settings_file(search.settings(search.best)).encode())
    print_table(tuning.HEADER, tuning.sensitivity_rows(search))
    click.echo(f"\n{split}\n{tuning.outcome(search)}\nWrote {output}: give it to train with --settings")
    if report:
        write_tuning(report, split, search, kept[0 if search.best == search.origin else -1])
