"""Parts that do not fit each other must fail when a model is loaded, and not at its first alarm.

Compiled code trusts its arrays' shapes, so those that it reads are checked one by one.
"""

import numpy as np
from msgspec.structs import astuple, replace

from monitor.core.charts import CHART
from monitor.core.engine import Engine
from monitor.core.model import Model
from monitor.core.naming.diagnoser import Diagnoser
from monitor.core.naming.gaussian import Gaussian
from monitor.core.process.baselines import KINDS, SENSOR, Baseline
from monitor.core.process.detector import NAMED_ROWS, ProcessDetector
from monitor.core.stages import NONE
from monitor.core.vibration.detector import BandDetector
from monitor.core.vibration.geometry import DEFECTS
from monitor.core.vibration.locator import Locator
from monitor.core.vibration.spectra import SEGMENT

MAX_BYTES_AN_ASSET = 2**24
TRIAL_ROWS = 24


def check_model(model: Model) -> None:
    rules, detector, channels = model.rules, model.detector, len(model.channels)
    _require(model.period > 0 and 0 < rules.release <= 1, "a period or a release level")
    _require(min(astuple(rules)) >= 0 and rules.spikes_in_row <= 100 and rules.spike_rest <= 100, "a rule")
    if isinstance(detector, ProcessDetector):
        _check_process(detector, channels, len(model.namer.centres) if model.namer else 0)
        named = min(NAMED_ROWS, detector.lags + 1) * channels
    else:
        _check_bands(detector, model)
        named = len(detector.inputs)
    if model.diagnoser:
        _check_diagnoser(model.diagnoser, named)
    try_out(model)


def _check_process(detector: ProcessDetector, tags: int, classes: int) -> None:
    width = (detector.lags + 1) * tags
    for baseline in (detector.pooled, *detector.baselines.values()):
        _check_baseline(baseline, tags, width)
    for probe in detector.probes:
        _require(0 < probe.centre < classes and _are_charts(probe.chart), "a probe")
        _shapes(
            "a probe", (probe.direction, width), (probe.chart, 1), (probe.needed, tags), (probe.coarse, tags)
        )
    if method := detector.method:
        statistics = method.statistics(detector.named(np.zeros((1, width))))
        _require(
            _are_charts(method.charts) and method.charts.shape == statistics.shape[1:],
            "the method's charts",
        )


def _check_baseline(baseline: Baseline, tags: int, width: int) -> None:
    sensors = baseline.sensors
    _require(
        sensors.dtype == SENSOR and sensors.shape == (tags,) and (sensors["finest"] > 0).all(), "a sensor"
    )
    _require(all(_are_charts(regime.charts) for regime in baseline.regimes), "a chart")
    _require(bool(baseline.regimes) and NONE <= baseline.mode_channel < tags, "a baseline")
    for regime in baseline.regimes:
        relations, knots = regime.relations, regime.relations.knots.shape[-1]
        _require((regime.scales > 0).all() and knots != 1, "a regime")
        _shapes(
            "a regime",
            *((each, tags) for each in (regime.means, regime.scales, regime.doubt, relations.straight)),
            *((each, tags, tags) for each in (relations.row, relations.wear, relations.wandering)),
            (regime.charts, KINDS, tags + 1),
            (relations.window, width, width),
            (relations.knots, tags, knots),
            (relations.bends, tags, knots, tags),
            (relations.without, tags if knots else 0, tags),
        )


def _check_bands(detector: BandDetector, model: Model) -> None:
    waveform, namer, channels = detector.waveform, model.namer, len(model.channels)
    tolerances, inputs = waveform.tolerances, len(detector.inputs)
    _require(model.channels == waveform.channels and isinstance(namer, Locator), "the waveform")
    assert isinstance(namer, Locator)
    shares = tolerances.speed_error, tolerances.slip, tolerances.synchronous
    _require(all(0 <= share <= 0.2 for share in shares) and tolerances.fewest_turns >= 4, "a tolerance")
    _require(all(0 < order < 1e6 for order in waveform.orders or ()), "a defect's order")
    for baseline in (detector.pooled, *detector.baselines.values()):
        _require(bool(baseline.states), "a baseline")
        for state in baseline.states:
            count = len(state.speeds)
            _shapes(
                "a baseline", (state.speeds, count), (state.loads, count), (state.points, count, 3, channels)
            )
            _require(count > 0 and (np.diff(state.speeds, prepend=0) >= 0).all(), "a baseline's speeds")
    _shapes("the namer's inputs", (detector.gain, inputs), (detector.offset, inputs))
    _shapes("the locator", (namer.columns, waveform.axes, len(DEFECTS)))


def _check_diagnoser(diagnoser: Diagnoser, width: int) -> None:
    classes, centres, firsts = len(diagnoser.centres), len(diagnoser.shapes.offsets), diagnoser.shapes.firsts
    _require(classes == len(diagnoser.faults) + 1 > 1 and firsts.dtype.kind == "i", "the classes")
    _require(
        firsts.shape == (classes,) and (np.diff([-1, *firsts, centres]) > 0).all(), "the classes' centres"
    )
    z = diagnoser.projection.apply(np.zeros((1, width)))
    for each in (diagnoser.shapes, diagnoser.classifier):
        if isinstance(each, Gaussian):  # Compiled code trusts their shapes.
            count, size = len(each.penalties), z.shape[1]
            _shapes("a Gaussian", (each.offsets, count, size), (each.whiteners, size, count * size))
    _shapes(
        "the classifier", (diagnoser.classifier.costs(z), 1, classes), (diagnoser.costs, classes, classes)
    )
    if like := diagnoser.likeness:
        _shapes(
            "the test for unknown faults",
            *((like.means, centres, width), (like.precisions, centres, width, width)),
            *((like.cell_limits, centres), (like.whole_limits, centres), (like.patience, classes)),
            *((like.leniency, centres), (like.signatures, centres, width)),
        )


def try_out(model: Model) -> None:
    """This also compiles the engine, or loads it, so that the first real sample does not wait for that."""
    engine = Engine(model)
    _require(engine.memory.itemsize <= MAX_BYTES_AN_ASSET, "an asset's state")
    if waveform := model.waveform:  # EEMD is slow, and nothing of it is compiled.
        burst = np.random.default_rng(0).normal(size=(1, waveform.axes, SEGMENT))
        replace(waveform, eemd=False).rows(burst, waveform.sample_rate, np.full(1, np.nan))
    noise = np.random.default_rng(0).normal(size=(TRIAL_ROWS, len(model.channels)))
    mean, deviation, _ = np.array([model.history.get(name, (0, 1, 1)) for name in model.channels]).T
    engine.step(
        engine.slots(["trial"] * TRIAL_ROWS),
        np.arange(TRIAL_ROWS) * model.period,
        mean + 10 * deviation * noise,
    )


def _are_charts(charts: np.ndarray) -> bool:
    return charts.dtype == CHART and bool(
        ((charts["weight"] > 0) & (charts["weight"] <= 1) & (charts["limit"] > 0)).all()
    )


def _shapes(what: str, *expected: tuple[np.ndarray, *tuple[int, ...]]) -> None:
    _require(all(array.shape == tuple(shape) for array, *shape in expected), what)


def _require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} does not fit the rest, or is out of bounds")
