import itertools
import json
from pathlib import Path
from typing import Any

import click

from monitor.cli._method import projection_options
from monitor.cli._runs import data_argument, tell
from monitor.cli._trials import prepare_output, read_split, trial_options
from monitor.training.method import CLASSIFIERS, PROJECTIONS


def names_from(known: tuple[str, ...]) -> Any:
    def parse(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
        names = [name.strip() for text in given for name in text.split(",")]
        checked = [click.Choice([*known, "all"]).convert(name, option, context) for name in names]
        return list(known if "all" in checked else dict.fromkeys(checked))

    return {"multiple": True, "metavar": "NAME,...", "callback": parse}


@click.command()
@data_argument
@click.option(
    "--test",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder to test on, in place of a split of DATA. Can be repeated.",
)
@click.option(
    "--method", "projections", **names_from(PROJECTIONS), help=f"Of {', '.join(PROJECTIONS)}.  [default: all]"
)
@click.option(
    "--classifier",
    "classifiers",
    **names_from(CLASSIFIERS),
    help=f"Of {', '.join(CLASSIFIERS)}; or all.  [default: gaussian]",
)
@click.option("--textbook", is_flag=True, help="Also run each on single rows, with no smoothing.")
@click.option("--rank-by", type=click.Choice(["overall", "fdr", "cdr", "delay", "cost"]), default="overall")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@projection_options
@trial_options
def compare(
    data: tuple[Path, ...],
    test: tuple[Path, ...],
    projections: list[str],
    classifiers: list[str],
    textbook: bool,
    rank_by: str,
    as_json: bool,
    method: dict[str, Any],
    settings_path: Path | None,
    far: float | None,
    report: Path | None,
    **source: Any,
) -> None:
    """Rank methods on the same training and test data."""
    from msgspec.structs import replace

    from monitor.reports.comparison import HEADER, RANKINGS, run_trial
    from monitor.reports.html import write_comparison
    from monitor.reports.terminal import print_table
    from monitor.training.settings import read_settings

    base = read_settings(settings_path, {"far": far}, method)
    prepare_output(report, *data, *test, settings_path)
    split = read_split(data, test, **source)
    entries = list(
        itertools.product(
            projections or PROJECTIONS, classifiers or [base.method.classifier], {False, textbook}
        )
    )
    trials = []
    for number, (projection, classifier, form) in enumerate(entries, 1):
        tell(f"[{number}/{len(entries)}] {projection} + {classifier}{', textbook' * form}")
        chosen = replace(base.method, projection=projection, classifier=classifier)
        trials.append(run_trial(split, replace(base, method=chosen, textbook=form)))
    trials.sort(key=RANKINGS[rank_by])
    if as_json:
        click.echo(json.dumps([trial.summary() for trial in trials], indent=2))
    else:
        print_table(HEADER, [trial.row() for trial in trials])
        best = next(trial for trial in trials if not trial.settings.textbook).settings.method
        click.echo(f"\n{split} Equal FAR is {100 * base.far:g}%.")
        click.echo(f"To use the best, train with --method {best.projection} --classifier {best.classifier}")
    if report:
        write_comparison(report, split, trials)
