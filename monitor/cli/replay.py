from pathlib import Path

import click

from monitor.cli._reading import reading_options
from monitor.cli._runs import data_argument, tell
from monitor.data.reading import Reading


@click.command()
@data_argument
@click.option(
    "--broker", metavar="URL", multiple=True, required=True, help="Repeat it for a cluster's nodes."
)
@click.option("--topic", metavar="PATTERN", required=True, help="Such as 'plant/{asset}/data'.")
@click.option(
    "--speed", type=click.FloatRange(1e-6), help="Times real time.  [default: as fast as --max-rate allows]"
)
@click.option("--max-rate", type=click.FloatRange(1e-3), default=2000, help="Rows a second, at most.")
@click.option("--batch", type=click.IntRange(1, 10_000), default=1, help="Rows to a message.")
@click.option("--asset", metavar="NAME", help="Send all the files in turn, as this one asset.")
@click.option("--copies", type=click.IntRange(1, 10**6), default=1, help="Send each asset as this many.")
@click.option("--ca-file", type=click.Path(exists=True, path_type=Path), help="The broker's authority.")
@reading_options
def replay(
    data: tuple[Path, ...],
    broker: tuple[str, ...],
    topic: str,
    speed: float | None,
    max_rate: float,
    batch: int,
    asset: str | None,
    copies: int,
    ca_file: Path | None,
    reading: Reading,
) -> None:
    """Publish tables, or a manifest's recordings, over MQTT. Each file is an asset."""
    from rich.console import Console
    from rich.progress import Progress

    from monitor.data.tables import read_runs
    from monitor.data.waveforms import is_manifest, read_recordings
    from monitor.live.mqtt.broker import Broker
    from simulators.publishing import Publisher, paced
    from simulators.replay import assign, messages, table_source, waveform_source

    if all(map(is_manifest, data)):
        sources = [waveform_source(recording) for recording in read_recordings(data)]
    else:
        sources = [table_source(run, batch) for run in read_runs(data, reading, tell=tell)]
    assigned = assign(sources, topic, asset, copies)
    total = copies * sum(source.count for source in sources)
    topics = [topic for topics, _ in assigned for topic in topics]
    others = f" and {len(topics) - 1:,} more" if topics[1:] else ""
    tell(f"Publishing to {topics[0]}{others}, at up to {max_rate:,g} rows a second")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Acknowledged", total=total)
        publisher = Publisher(Broker(broker, ca_file=ca_file), lambda: bar.advance(task))
        publisher.publish(paced(messages(assigned), speed, max_rate))
    click.echo(f"The broker acknowledged all {total:,} messages.")
