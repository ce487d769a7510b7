"""The parts of a report. A plot works out its own geometry; the template only draws it."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

BLUE, RED, GREY, AMBER = "#2563b0", "#d03b2f", "#8a94a0", "#f0a830"
PALETTE = (BLUE, "#e07b1a", "#2a9d5c", RED, "#8659c2", "#14a3b8", "#d552a0", "#8c6d31", "#a3a800", "#1f2f56")
KNEE = 4  # An asinh axis is linear up to about here, and logarithmic beyond.
LEFT, RIGHT, TOP, BOTTOM = 54, 16, 10, 38


def colour(number: int) -> str:
    if number < len(PALETTE):
        return PALETTE[number]
    shades = colorsys.hls_to_rgb(number * 0.382 % 1, (0.66, 0.3)[number % 2], 0.75)
    return "#" + "".join(f"{round(255 * shade):02x}" for shade in shades)


@dataclass(frozen=True)
class Cell:
    text: str
    bar: float | None = None  # from 0 to 1
    shade: float = 0
    colour: str = BLUE
    hint: str = ""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]  # of texts and cells
    note: str = ""
    style: Literal["", "matrix", "prose"] = ""


@dataclass(frozen=True)
class Tiles:
    figures: Sequence[tuple[str, str, str]]  # title, figure, remark


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Series:
    name: str
    x: Any
    y: Any
    colour: str = BLUE
    style: Literal["line", "dashes", "dots", "marks", "joined", "spans"] = "line"  # spans run from x to y


@dataclass(frozen=True)
class Axis:
    label: str
    scale: Literal["linear", "log", "asinh"] = "linear"
    span: tuple[float, float] | None = None  # None: that of the data
    format: str = "{:,g}"
    ticks: dict[float, str] | None = None

    def warp(self, values: Any) -> np.ndarray:
        values = np.asarray(values, float)
        if self.scale == "log":
            return np.log10(np.maximum(values, 1e-300))
        return np.arcsinh(values / KNEE) if self.scale == "asinh" else values

    def marks(self, low: float, high: float) -> dict[float, str]:
        """Round values between two warped ones."""
        if self.scale == "log":
            powers = np.arange(np.ceil(low), high + 1e-9, max((high - low) // 4, 1))
            values = 10**powers
        elif self.scale == "asinh" and high - low > 4:
            values = np.append(0, np.outer([-1, 1], 10.0 ** np.arange(1, 12, (high - low) // 20 + 1)))
        else:
            low, high = KNEE * np.sinh([low, high]) if self.scale == "asinh" else (low, high)
            steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
            step = steps[steps >= (high - low) / 6][0]
            values = step * np.arange(np.ceil(low / step), high / step + 1e-9) + 0.0
        return self.ticks or {value: self.format.format(value).replace("e-0", "e-") for value in values}


SHARE: dict[str, Any] = {"span": (0, 1), "format": "{:.0%}"}


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str = ""
    width: int = 520
    height: int = 300
    legend: bool = True

    def drawing(self) -> dict[str, Any]:
        """The frame, the ticks and each series' SVG path, in pixels."""
        right, bottom = self.width - RIGHT, self.height - BOTTOM
        points = [series for series in self.series if series.style != "spans"]
        across, x_ticks = _ruler(self.x, [series.x for series in points], LEFT, right)
        up, y_ticks = _ruler(self.y, [series.y for series in points], bottom, TOP)
        paths = []
        for series in self.series:
            if series.style == "spans":
                spans = zip(across(series.x), across(series.y), strict=True)
                paths.append(
                    "".join(f"M{a:.1f} {TOP}H{max(b, a + 1):.1f}V{bottom}H{a:.1f}z" for a, b in spans)
                )
            else:
                paths.append(_path(across(series.x), up(series.y), series.style))
        frame = {"left": LEFT, "right": right, "top": TOP, "bottom": bottom}
        return frame | {"x_ticks": x_ticks, "y_ticks": y_ticks, "paths": paths}


def _ruler(axis: Axis, data: list[Any], start: int, end: int) -> tuple[Any, list[tuple[float, str]]]:
    values = axis.warp(axis.span or np.concatenate([[], *data]))
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    margin = 0.5 if high - low < 1e-9 else 0 if axis.span else 0.04 * (high - low)
    low, high = low - margin, high + margin

    def place(values: Any) -> np.ndarray:
        return start + (end - start) * ((axis.warp(values) - low) / (high - low)).clip(0, 1)

    marks = axis.marks(low, high).items()
    return place, [
        (round(float(place(v)), 1), text) for v, text in marks if low - 1e-9 <= axis.warp(v) <= high + 1e-9
    ]


def _path(xs: np.ndarray, ys: np.ndarray, style: str) -> str:
    """A line breaks at a missing value. A dot is a line of no length, with round ends."""
    path, pen = [], "M"
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if np.isnan(y):
            pen = "M"
        elif style in ("dots", "marks"):
            path.append(f"M{x:.0f} {y:.0f}h0")
        else:
            path.append(f"{pen}{x:.1f} {y:.1f}")
            pen = "L"
    return "".join(path)


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Plot | Table | Tiles | Code | None]
    note: str = ""
