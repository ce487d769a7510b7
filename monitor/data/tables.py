"""Files and folders in, runs out."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from monitor.core.run import Run
from monitor.data.reading import Reading

__all__ = ["Reading", "read_runs"]


def read_runs(
    paths: Iterable[str | Path],
    reading: Reading = Reading(),  # noqa: B008
    period: int | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> list[Run]:
    import numpy as np

    runs = []
    for path in map(Path, paths):
        for file in (
            sorted(f for f in path.iterdir() if f.suffix in (".csv", ".gz", ".dat", ".parquet"))
            if path.is_dir()
            else [path]
        ):
            if file.suffix == ".dat":
                x = np.loadtxt(file)
                x = x if x.shape[1] == 52 else x.T
                labels = np.full(len(x), "normal", object)
                if file.name[1:3] != "00":
                    labels[160 if "_te" in file.name else 0 :] = "idv" + file.name[1:3]
                names = (*(f"xmeas_{i}" for i in range(1, 42)), *(f"xmv_{i}" for i in range(1, 12)))
                runs.append(Run(file.name, (1672531200 + 180 * np.arange(len(x))) * 10**9, names, x, labels))
                continue
            frame = (
                pd.read_parquet(file)
                if file.suffix == ".parquet"
                else pd.read_csv(file, sep=";" if "skab" in str(file) else ",")
            )
            times = pd.DatetimeIndex(pd.to_datetime(frame.pop(frame.columns[0]), utc=True)).as_unit("ns").asi8
            if "anomaly" in frame:
                frame["label"] = np.where(frame.pop("anomaly") > 0, "anomaly", "normal")
                frame.pop("changepoint")
            labels = frame.pop("label").to_numpy(object) if "label" in frame else None
            values = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float).copy()
            runs.append(Run(file.name, times, tuple(frame.columns), values, labels))
    return runs
