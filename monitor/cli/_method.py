"""The options that choose a method."""

import functools
from collections.abc import Callable
from typing import Any

import click

from monitor.training.method import CLASSIFIERS, FRONTS, PROJECTIONS

COUNT = click.IntRange(1, 1000)
OPTIONS: dict[str, tuple[str, Any, str]] = {
    "projection": ("--method", click.Choice(PROJECTIONS), "The projection.  [default: ndge]"),
    "classifier": ("--classifier", click.Choice(CLASSIFIERS), "What names a fault.  [default: gaussian]"),
    "dimension": ("--dimension", COUNT, "Components to keep.  [default: chosen from the data]"),
    "front": ("--front", click.Choice(FRONTS), "A step before the projection.  [default: none]"),
    "front_dimension": ("--front-dimension", COUNT, "Features that the front end gives.  [default: 32]"),
}


def _options(*fields: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that passes `method`: those of these fields of `Method` that were given as flags."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> Any:
            given = {field: value for field in fields if (value := arguments.pop(field)) is not None}
            return command(method=given, **arguments)

        decorated: Callable[..., Any] = wrapper
        for field in reversed(fields):
            flag, kind, text = OPTIONS[field]
            decorated = click.option(flag, field, type=kind, help=text)(decorated)
        return decorated

    return decorate


method_options = _options(*OPTIONS)
projection_options = _options("dimension", "front", "front_dimension")
