"""CPU a message against the number of workers, on the shipped three-node NATS cluster."""

import shutil
import sys
import time
from collections.abc import Callable, Sequence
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
from monitor.live.broker import Broker
from monitor.training.fit import fit_model
from simulators.publishing import Message, Publisher, paced
from tests.live.harness import Process, messages_of
from tests.scale.cluster import Cluster, total

ASSETS, GATEWAYS, ROWS, WARM_ROWS = 600, 6, 30, 5
RATE = 1000  # messages a second, over all workers


def fleet() -> list[Run]:
    """A tenth of the assets are faulty."""
    normal, faulty = read_runs([RECORDINGS / "te" / "test" / f"d0{n}_te.csv.gz" for n in (0, 1)])
    rows = WARM_ROWS + 2 * ROWS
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

        def cost(work: Callable[[], None]) -> tuple[float, float, float]:
            """Messages a second, and the workers' and the nodes' microseconds of CPU for each."""
            started, taken = time.monotonic(), total(workers, "samples_total")
            before = cpu(workers), cpu(cluster.nodes)
            work()
            taken = total(workers, "samples_total") - taken
            spent = cpu(workers) - before[0], cpu(cluster.nodes) - before[1]
            return taken / (time.monotonic() - started), 1e6 * spent[0] / taken, 1e6 * spent[1] / taken

        publish(slice(WARM_ROWS))
        settle(WARM_ROWS)
        rate, live, nodes = cost(lambda: publish(slice(WARM_ROWS, WARM_ROWS + ROWS)))
        for worker in workers:
            worker.stop()
        publish(slice(WARM_ROWS + ROWS, None))
        cluster.start(workers)
        backlog_rate, backlog, _ = cost(lambda: settle(WARM_ROWS + 2 * ROWS))
        return [count, *(f"{figure:,.0f}" for figure in (rate, live, nodes, backlog_rate, backlog))]


def cpu(parts: Sequence[Process]) -> float:
    return sum(sum(psutil.Process(part.process.pid).cpu_times()[:2]) for part in parts)


if __name__ == "__main__":
    model, runs = fit_model(read_runs([RECORDINGS / "te" / "train"])), fleet()
    print_table(
        ("Workers", "Live: a second", "Workers' µs", "NATS's µs", "Backlog: a second", "Workers' µs"),
        (measure(model, runs, int(count)) for count in sys.argv[1:] or (1, 2, 3, 6)),
    )
