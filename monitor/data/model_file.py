"""The model file: a ZIP archive of one JSON manifest and its arrays. Nothing in it is code."""

import io
import math
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor.core.engine import Engine
from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.data.atomic import replacing

FORMAT = 1
MANIFEST = "manifest.json"
MAX_BYTES = 2**30
MAX_BYTES_AN_ASSET = 2**24
DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
TRIAL_ROWS = 24


class Envelope(msgspec.Struct):
    format: int
    model: msgspec.Raw


class ArrayEntry(msgspec.Struct, forbid_unknown_fields=True):
    member: str
    dtype: str
    shape: list[int]


def save_model(model: Model, path: Path | str) -> None:
    members: dict[str, bytes] = {}

    def store(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        entry = ArrayEntry(f"arrays/{len(members)}", DTYPES[value.dtype.kind], list(value.shape))
        members[entry.member] = value.astype(entry.dtype).tobytes()
        return entry

    members[MANIFEST] = msgspec.json.encode({"format": FORMAT, "model": model}, enc_hook=store)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # Undated, so equal models are equal files.
    with replacing(Path(path)) as file:
        file.write(buffer.getbuffer())


def load_model(path: Path | str) -> Model:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                model = _decode(archive)
            _try_out(model)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except Exception as error:  # Whatever a damaged file trips over, the cause is the file.
            raise InputError(f"{path} is not a faultwatch model, or is damaged ({error})") from error
    return model


def _decode(archive: zipfile.ZipFile) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"a model may unpack to {MAX_BYTES >> 20} MB at most")
    unread = set(archive.namelist())

    def read(member: str) -> bytes:
        unread.remove(member)  # Each is read once, and only as far as its stated size.
        with archive.open(member) as stream:
            return stream.read(archive.getinfo(member).file_size + 1)

    def fetch(_: type, stored: Any) -> np.ndarray:
        entry = msgspec.convert(stored, ArrayEntry)
        if entry.dtype not in DTYPES.values() or math.prod(filter(None, entry.shape)) > MAX_BYTES:
            raise ValueError("an array of an unknown type or size")
        array = np.frombuffer(read(entry.member), entry.dtype).reshape(entry.shape)
        if not np.isfinite(array).all():
            raise ValueError("an array that is not finite")
        return array

    envelope = msgspec.json.decode(read(MANIFEST), type=Envelope)
    if envelope.format != FORMAT:
        raise InputError(f"its format is {envelope.format} and this faultwatch reads {FORMAT}: upgrade it")
    return msgspec.json.decode(envelope.model, type=Model, dec_hook=fetch)


def _try_out(model: Model) -> None:
    """Parts that do not fit each other must fail now, and not at the first alarm."""
    if model.period <= 0 or not 0 < model.detector.release <= 1:
        raise ValueError("a period or a release level out of bounds")
    engine = Engine(model)
    if engine.memory.itemsize > MAX_BYTES_AN_ASSET:
        raise ValueError("too much state for an asset")
    slots = engine.slots(["trial"] * TRIAL_ROWS)
    noise = np.random.default_rng(0).normal(size=(TRIAL_ROWS, len(model.channels)))
    mean, deviation, _ = np.array([model.history.get(name, (0, 1, 1)) for name in model.channels]).T
    engine.step(slots, np.arange(TRIAL_ROWS) * model.period, mean + 10 * deviation * noise)
