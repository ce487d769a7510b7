"""Training, from runs to a model."""

from collections.abc import Callable

import msgspec

from monitor.core.model import Model
from monitor.core.process import NAMED_ROWS
from monitor.core.run import NORMAL, Run
from monitor.training.baselines import fit_baselines
from monitor.training.detection import fit_detector
from monitor.training.diagnosis import fit_diagnoser
from monitor.training.history import gather
from monitor.training.settings import Settings
from monitor.training.windows import cut_examples, fit_windower


def fit_model(
    runs: list[Run], settings: Settings = Settings(), progress: Callable[[str], object] = lambda step: None
) -> Model:
    history = gather(runs)
    windower, profile = fit_windower(history, settings)
    examples = cut_examples(history, windower)
    normal, faulty = examples[examples.labels == NORMAL], examples[examples.labels != NORMAL]
    baselines, allowances, statistics = fit_baselines(normal, windower)
    namer = None
    if len(faulty):
        baselines[0].fill(faulty.cells)
        width = NAMED_ROWS * len(history.channels)
        namer = fit_diagnoser(
            [normal.cells[:, :width], faulty.cells[:, :width]], [normal.labels, faulty.labels], settings
        )
    detector, notes = fit_detector(
        normal, faulty, windower, baselines, allowances, statistics, namer and namer.projection, settings
    )
    return Model(
        history.channels,
        history.period,
        detector,
        namer,
        profile,
        notes | {"summary": [], "settings": msgspec.to_builtins(settings)},
    )
