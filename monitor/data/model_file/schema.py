"""What a model file holds. A class may be renamed or moved freely, but a change here needs a new format.

Each part is an object with its `kind` and its fields. Besides the parts there are these kinds:

    array    `entry`: the archive's member, with its type and shape
    records  `of`, `columns` and `entry`: an array whose last axis has one number for each named column
    mapping  `entries`: an object whose keys are the user's, such as assets' names
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from monitor.core.charts import CHART
from monitor.core.model import Model
from monitor.core.naming import classifiers, projections
from monitor.core.naming.diagnoser import Diagnoser
from monitor.core.naming.gaussian import Gaussian
from monitor.core.naming.likeness import Likeness
from monitor.core.process.baselines import SENSOR, Baseline, Regime, Relations
from monitor.core.process.detector import ProcessDetector
from monitor.core.process.probes import MethodCharts, Probe
from monitor.core.rules import Rules
from monitor.core.stages import Constants, Frozen
from monitor.core.vibration.baseline import BandBaseline, NormalState
from monitor.core.vibration.detector import BandDetector
from monitor.core.vibration.locator import Locator
from monitor.core.vibration.rhythms import Rhythms
from monitor.core.vibration.tolerances import Tolerances
from monitor.core.vibration.waveform import Waveform

PARTS: dict[str, tuple[type[Frozen], str]] = {
    "model": (Model, "channels period detector namer history notes resting rules"),
    "rules": (Rules, " ".join(Rules.__struct_fields__)),  # Each is one number, under the name in rules.py.
    # Process data.
    "process": (ProcessDetector, "lags pooled baselines probes method"),
    "baseline": (Baseline, "sensors regimes mode_channel settling stopping"),
    "regime": (Regime, "means scales relations charts doubt usual_score mode_value"),
    "relations": (Relations, "window row wear wandering knots bends straight without"),
    "probe": (Probe, "fault centre direction swing chart needed coarse"),
    "method_charts": (MethodCharts, "projection centre whitener charts"),
    # Vibration.
    "bands": (BandDetector, "waveform pooled baselines weight zones inputs gain offset"),
    "band_baseline": (BandBaseline, "states"),
    "normal_state": (NormalState, "speeds loads points"),
    "waveform": (
        Waveform,
        "sample_rate window axes rpm orders unit classic eemd rhythm speeds shaft_shows tolerances",
    ),
    "tolerances": (Tolerances, " ".join(Tolerances.__struct_fields__)),  # likewise, in tolerances.py
    "locator": (Locator, "faults centres columns order_columns diagnoser signatures rhythms"),
    "rhythms": (Rhythms, "columns orders steady"),
    # Names.
    "diagnoser": (
        Diagnoser,
        "faults centres projection shapes other_classifier likeness weight temperature youth costs",
    ),
    "likeness": (Likeness, "means precisions cell_limits whole_limits patience leniency signatures"),
    "linear": (projections.Linear, "matrix offset spectrum"),
    "principal": (projections.Principal, "matrix offset spectrum mean"),
    "kernel": (projections.Kernel, "matrix offset spectrum anchors width"),
    "encoder": (projections.Encoder, "matrix offset"),
    "chain": (projections.Chain, "front back"),
    "gaussian": (Gaussian, "whiteners offsets penalties firsts degrees"),
    "centres": (classifiers.Centres, "scales centres temperature"),
    "neighbours": (classifiers.Neighbours, "points classes count"),
    "naive_bayes": (classifiers.NaiveBayes, "means variances"),
    "logistic": (classifiers.Logistic, "weights biases"),
    "tree": (classifiers.Tree, "features thresholds children shares"),
    "support_vectors": (classifiers.SupportVectors, "vectors ends weights biases width"),
}
RECORDS = {"chart": CHART, "sensor": SENSOR}
KIND_OF = {part: kind for kind, (part, _) in PARTS.items()}


def to_document(value: Any, store: Callable[[np.ndarray], Any]) -> Any:
    if isinstance(value, Frozen):
        kind = KIND_OF[type(value)]
        if isinstance(
            value, Constants
        ):  # Their defaults may be whole numbers, which are read back as floats.
            return {"kind": kind} | {field: float(getattr(value, field)) for field in PARTS[kind][1].split()}
        return {"kind": kind} | {
            field: to_document(getattr(value, field), store) for field in PARTS[kind][1].split()
        }
    if isinstance(value, np.ndarray) and value.dtype.names:
        (of,) = (name for name, records in RECORDS.items() if records == value.dtype)
        entry = store(structured_to_unstructured(value, float))
        return {"kind": "records", "of": of, "columns": value.dtype.names, "entry": entry}
    if isinstance(value, np.ndarray):
        return {"kind": "array", "entry": store(value)}
    if isinstance(value, dict):
        return {"kind": "mapping", "entries": {key: to_document(each, store) for key, each in value.items()}}
    if isinstance(value, list | tuple):
        return [to_document(each, store) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def from_document(value: Any, fetch: Callable[[Any], np.ndarray]) -> Any:
    match value:
        case {"kind": "array", "entry": entry}:
            return fetch(entry)
        case {"kind": "records", "of": of, "columns": columns, "entry": entry}:
            numbers = fetch(entry)
            records = np.zeros(numbers.shape[:-1], RECORDS[of])
            for name in RECORDS[of].names or ():
                records[name] = numbers[..., columns.index(name)]
            return records
        case {"kind": "mapping", "entries": entries}:
            return {key: from_document(each, fetch) for key, each in entries.items()}
        case {"kind": kind, **fields}:
            return build(kind, {str(field): from_document(each, fetch) for field, each in fields.items()})
        case list():
            return [from_document(each, fetch) for each in value]
    return value


def build(kind: str, fields: dict[str, Any]) -> Any:
    """A part, with the types of its fields checked."""
    part, names = PARTS[kind]
    if strange := set(names.split()) ^ set(fields):
        raise ValueError(
            f"a {kind} should{'' if min(strange) in names.split() else ' not'} have {min(strange)!r}"
        )
    return msgspec.convert(fields, part)
