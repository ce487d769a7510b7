import click

from monitor.cli._daemon import note_option, url_option


@click.command()
@click.argument("asset")
@click.argument("name", metavar="LABEL")
@click.option(
    "--start", metavar="TIME", required=True, help="As 2026-03-01T08:00:00Z. UTC if it has no zone."
)
@click.option("--end", metavar="TIME", required=True, help="The last time that the label covers.")
@click.option("--model", metavar="NAME", help="Label for this model alone.")
@note_option
@url_option
def label(asset: str, name: str, start: str, end: str, model: str | None, note: str, url: str) -> None:
    """Tell a running daemon that an asset had a fault, or was `normal`, for a period.

    It replaces any earlier label there, and corrects the rates. An empty LABEL withdraws one.
    """
    from monitor.live.web.remote import post

    answer = post(url, "/api/label", asset=asset, label=name, start=start, end=end, model=model, note=note)
    click.echo(f"Labelled {answer['rows']:,} stored samples")
