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


def method_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes `method`: the fields of `Method` that were given as flags."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> Any:
        given = {field: value for field in OPTIONS if (value := arguments.pop(field)) is not None}
        return command(method=given, **arguments)

    decorated: Callable[..., Any] = wrapper
    for field, (flag, kind, text) in reversed(OPTIONS.items()):
        decorated = click.option(flag, field, type=kind, help=text)(decorated)
    return decorated
