"""CPU time and memory to read a table in each form, at two sizes. Each is read by a process of its own."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import print_table

YEAR = 525_600
READ = """
import sys, time
from monitor.data.tables import read_runs
start = time.process_time()
read_runs([sys.argv[1]])
print(time.process_time() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def plant(rows: int, tags: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(100, 10, (rows, tags)).round(4)
    frame = pd.DataFrame(values, columns=[f"tag{n}" for n in range(tags)])
    frame.insert(0, "timestamp", pd.date_range("2025-01-01", periods=rows, freq="min", tz="UTC", unit="s"))
    return frame


def write(frame: pd.DataFrame, path: Path, delimiter: str = ",") -> None:
    options = pyarrow.csv.WriteOptions(delimiter=delimiter, quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path, options)


def files(folder: Path, share: float) -> Iterator[tuple[str, Path]]:
    csv, year = folder / "table.csv", plant(int(YEAR * share), 100)
    write(year, csv)
    yield f"CSV, {len(year):,} rows of 100 tags", csv
    year = year.mask(np.random.default_rng(1).random(year.shape) < [0] + [0.001] * 100)
    write(year.assign(timestamp=year.timestamp.dt.strftime("%d/%m/%Y %H:%M")), csv, ";")
    csv.write_bytes(csv.read_bytes().replace(b".", b",").replace(b";;", b";Bad Input;"))
    yield "The same with day-first dates, decimal commas and status words", csv
    tall = year[: len(year) // 10].melt("timestamp", var_name="tag").sort_values("timestamp", kind="stable")
    write(tall, csv)
    yield f"Long CSV, {len(tall):,} readings", csv
    plant(int(10**6 * share), 52).to_parquet(parquet := folder / "table.parquet")
    yield f"Parquet, {int(10**6 * share):,} rows of 52 tags", parquet
    book = plant(int(20_000 * share), 50)
    book.assign(timestamp=book.timestamp.dt.tz_localize(None)).to_excel(
        xlsx := folder / "t.xlsx", index=False
    )
    yield f"Workbook, {len(book):,} rows of 50 tags", xlsx


def measure() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        for share in (0.1, 1):
            for title, path in files(Path(folder), share):
                seconds, kilobytes = subprocess.check_output([sys.executable, "-c", READ, path]).split()
                size = f"{path.stat().st_size / 1e6:.0f} MB"
                yield [title, size, f"{float(seconds):.2f} s", f"{int(kilobytes) / 1000:.0f} MB"]


if __name__ == "__main__":
    print_table(("Table", "File", "CPU", "Peak memory"), measure())
