"""Manifests: tables that list recordings, with their sample rates, speeds and labels."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from monitor.core import spelling
from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.core.run import Run, channel_key
from monitor.core.vibration.recording import Recording
from monitor.core.vibration.waveform import MOST_RPM
from monitor.data.numbers import Numbers
from monitor.data.reading import Reading
from monitor.data.sheets import blaming, open_sheet, text_rows
from monitor.data.signals import read_signal

REQUIRED = ("file", "sample_rate")
BOUNDS = {"sample_rate": (100, 1e8), "rpm": (0, MOST_RPM), "interval_s": (1e-3, 1e6)}
INTERVAL = 10.0  # seconds between bursts, where nothing says


def is_manifest(path: Path) -> bool:
    try:
        with blaming(path):
            return set(REQUIRED) <= set(map(_key, open_sheet(_inside(path), Reading()).names))
    except InputError:
        return False


def read_recordings(paths: Iterable[Path]) -> Iterator[Recording]:
    """One at a time, from manifests, or from folders that hold a manifest.csv."""
    for manifest in map(_inside, map(Path, paths)):
        for cells, numbers in _entries(manifest):
            path = manifest.parent / cells["file"].replace("\\", "/")
            with blaming(path):
                yield _recording(path, cells, numbers)


def read_windows(paths: Iterable[Path], model: Model) -> list[Run]:
    """A run for each recording, with a row for each window."""
    assert model.waveform
    return [recording.windows(model.waveform) for recording in read_recordings(paths)]


def _inside(path: Path) -> Path:
    return path / "manifest.csv" if path.is_dir() else path


def _key(name: str) -> str:
    return channel_key(name).replace(" ", "_")


def _entries(manifest: Path) -> list[tuple[dict[str, str], dict[str, float]]]:
    """Each row's cells, and those of its numbers that it gives."""
    with blaming(manifest):
        if manifest.suffix.lower() in (".npy", ".npz", ".mat", ".wav"):
            raise InputError("list it in a manifest: a CSV file with the columns file and sample_rate")
        sheet = open_sheet(manifest, Reading())
        names, entries = list(map(_key, sheet.names)), []
        for name in REQUIRED:
            if name not in names:
                raise InputError(f"a manifest of recordings needs a column {name!r}")
        for batch in sheet.batches:
            parsed = {n: Numbers(sheet.decimal).read(batch[names.index(n)], n) for n in BOUNDS if n in names}
            for index, row in enumerate(text_rows(batch)):
                cells = dict(zip(names, row, strict=True))
                if any(row) and not cells["file"]:
                    raise InputError(f"the row {','.join(row)[:80]!r} names no file")
                if any(row):
                    given = [name for name in parsed if spelling.label(cells[name])]
                    entries.append((cells, {name: float(parsed[name][index]) for name in given}))
        if "label" in names and not any(cells["label"] for cells, _ in entries):
            for cells, _ in entries:
                del cells["label"]
        if not entries:
            raise InputError("it lists no recordings")
        return entries


def _recording(path: Path, cells: dict[str, str], numbers: dict[str, float]) -> Recording:
    wanted = [name.strip() for name in cells.get("signals", "").split("|") if name.strip()]
    bursts, stated = read_signal(path, wanted)
    facts = stated | numbers
    if "sample_rate" not in facts:
        raise InputError("the manifest gives it no sample_rate")
    for name, (low, high) in BOUNDS.items():
        if not low <= facts.get(name, low) <= high:
            raise InputError(
                f"its {name}, {cells.get(name) or facts[name]!r}, is not from {low:g} to {high:g}"
            )
    rate = facts["sample_rate"]
    if abs(stated.get("sample_rate", rate) - rate) > 1:
        raise InputError(
            f"its own sample rate is {stated['sample_rate']:g} Hz, but the manifest says {rate:g}"
        )
    interval = max(facts.get("interval_s", INTERVAL), bursts.shape[1] / rate)
    label = spelling.label(cells["label"]) if "label" in cells else None
    return Recording(path.name, bursts, rate, facts.get("rpm"), label, interval)
