"""The long forms of two tests: `python -m benchmarks.soak [faults] [memory]`."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.common import RECORDINGS, print_table
from benchmarks.daemon import ASSETS, NEW_MOSQUITTO, stack
from benchmarks.load import MOSQUITTO, fleet, packets, publish, train
from monitor.data.model_file import load_model
from monitor.data.tables import read_runs
from tests.live.chaos import inject


def faults(model: Path) -> Iterator[tuple[str, str]]:
    runs = read_runs([RECORDINGS / "te" / "test"])
    for name, program in (("2.0.11", MOSQUITTO), ("2.0.20", NEW_MOSQUITTO)):
        with tempfile.TemporaryDirectory() as folder:
            summary = inject(program, Path(folder), load_model(model), model, runs, kills=100, restarts=10)
        counts = ", ".join(f"{count:,} {what}" for what, count in summary.items())
        yield f"100 kills and 10 restarts of Mosquitto {name}", f"the offline events and rates ({counts})"


def memory(model: Path) -> Iterator[tuple[str, str]]:
    rows, resident = 250, []
    with stack(model) as (broker, daemon):
        for first in range(0, 5_000_000 // ASSETS, rows):
            publish(broker.port, packets(fleet(ASSETS, rows, batch=10, first=first)))
            daemon.wait_for((first + rows) * ASSETS)
            resident.append(psutil.Process(daemon.process.pid).memory_info().rss / 1e6)
        disk = sum(path.stat().st_size for path in daemon.state.iterdir()) / 1e6
    tenths = [max(resident[start : start + 10]) for start in range(0, len(resident), 10)]
    yield (
        "Memory over 5 million samples, the most in each tenth",
        f"{', '.join(f'{each:.0f}' for each in tenths)} MB ({max(tenths) / tenths[0] - 1:+.1%}); "
        f"{disk:,.0f} MB on disk",
    )


if __name__ == "__main__":
    soaks = {"faults": faults, "memory": memory}
    with tempfile.TemporaryDirectory() as folder:
        model = train(Path(folder))
        print_table(("Run", "Result"), (row for name in sys.argv[1:] or soaks for row in soaks[name](model)))
