"""CPU a message against the number of workers, on the shipped three-node NATS cluster."""

import shutil
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.common import RECORDINGS, print_table
from monitor.core.model import Model
from monitor.core.run import Run
from monitor.data.tables import read_runs
from monitor.live.mqtt.broker import Broker
from monitor.training.fit import fit_model
from simulators.publishing import Message, Publisher, paced
from tests.live.harness import Process, messages_of
from tests.scale.cluster import Cluster, total

ASSETS, GATEWAYS, ROWS, WARM_ROWS = 600, 6, 20, 5
RATE = 500  # messages a second, over all workers


def fleet() -> list[Run]:
    """A tenth of the assets are faulty."""
    normal, faulty = read_runs([RECORDINGS / "te" / "test" / f"d0{n}_te.csv.gz" for n in (0, 1)])
    rows = WARM_ROWS + ROWS
    return [
        replace((normal if n % 10 else faulty)[200 + n : 200 + n + rows], name=f"a{n}") for n in range(ASSETS)
    ]


def measure(model: Model, runs: list[Run], count: int) -> list[object]:
    with TemporaryDirectory() as folder, ExitStack() as stack:
        program = shutil.which("nats-server") or "/usr/sbin/nats-server"
        cluster = Cluster(stack.enter_context, program, Path(folder), model)
        workers = cluster.start(cluster.workers(count))

        def gateway(index: int, rows: slice) -> None:
            messages = [
                Message(0, *each) for each in messages_of([run[rows] for run in runs[index::GATEWAYS]])
            ]
            Publisher(Broker(cluster.urls[index % 3])).publish(paced(messages, None, RATE / GATEWAYS))

        def publish(rows: slice) -> None:
            with ThreadPoolExecutor(GATEWAYS) as pool:
                list(pool.map(gateway, range(GATEWAYS), [rows] * GATEWAYS))

        def settle(rows: int) -> None:
            while total(workers, "samples_total") < rows * ASSETS:
                time.sleep(0.5)

        publish(slice(WARM_ROWS))
        settle(WARM_ROWS)
        started, before = time.monotonic(), (cpu(workers), cpu(cluster.nodes))
        publish(slice(WARM_ROWS, None))
        seconds, messages = time.monotonic() - started, ROWS * ASSETS
        own, nodes = cpu(workers) - before[0], cpu(cluster.nodes) - before[1]
        settle(WARM_ROWS + ROWS)
        costs = (f"{1e6 * spent / messages:,.0f} µs" for spent in (own, nodes))
        return [count, f"{messages / seconds:,.0f}", f"{own / count / seconds:.0%}", *costs]


def cpu(parts: Sequence[Process]) -> float:
    return sum(sum(psutil.Process(part.process.pid).cpu_times()[:2]) for part in parts)


if __name__ == "__main__":
    model, runs = fit_model(read_runs([RECORDINGS / "te" / "train"])), fleet()
    print_table(
        (
            "Workers",
            "Messages a second",
            "A worker's share of a core",
            "Workers, a message",
            "NATS, a message",
        ),
        (measure(model, runs, int(count)) for count in sys.argv[1:] or (1, 3, 6)),
    )
