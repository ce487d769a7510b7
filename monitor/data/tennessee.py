"""The Tennessee Eastman files as distributed: bare numbers, with the rest told by their names."""

import re
from pathlib import Path

import numpy as np

from monitor.core.errors import InputError
from monitor.core.run import NORMAL, Run
from monitor.core.times import SECOND

NAME = re.compile(r"d(\d\d)(_te)?\.dat(\.gz)?", re.IGNORECASE)
CHANNELS = (*(f"xmeas_{n}" for n in range(1, 42)), *(f"xmv_{n}" for n in range(1, 12)))
PERIOD, DAY, START = 180, 86_400, 1_672_531_200  # seconds; the start is 2023
NORMAL_TEST_ROWS = 160


def read_tennessee(path: Path, name: re.Match[str]) -> Run:
    try:
        values = np.loadtxt(path, ndmin=2)
    except (ValueError, EOFError) as error:
        raise InputError(f"a Tennessee Eastman file holds only numbers: {error}") from error
    if len(CHANNELS) not in values.shape:
        raise InputError(f"a Tennessee Eastman file has {len(CHANNELS)} columns, not {values.shape[1]}")
    values = values if values.shape[1] == len(CHANNELS) else values.T.copy()
    fault, is_test = int(name[1]), bool(name[2])
    labels = np.full(len(values), NORMAL, object)
    if fault:
        labels[NORMAL_TEST_ROWS * is_test :] = f"idv{fault:02}"
    start = START + (7 * fault + 3 * is_test) * DAY  # Each run has its own days, for periods to name.
    return Run(path.name, (start + PERIOD * np.arange(len(values))) * SECOND, CHANNELS, values, labels)
