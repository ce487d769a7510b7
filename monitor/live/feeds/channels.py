"""Which of a gateway's tags is which of the model's channels."""

import difflib
from collections.abc import Sequence
from typing import Any

from monitor.core import spelling
from monitor.core.align import Cells
from monitor.core.errors import InputError
from monitor.core.run import channel_key
from monitor.live.feeds.config import FeedConfig
from monitor.live.feeds.feed import MAX_TAGS, BadMessage
from monitor.live.feeds.formats import printable
from monitor.live.feeds.topics import MAX_NAME

UNEXPECTED, LABEL = -1, -2


class Channels:
    def __init__(self, config: FeedConfig, channels: Sequence[str]) -> None:
        self.names, self._nested = channels, config.format == "json"
        by_name = {"label": LABEL} | {channel_key(name): column for column, name in enumerate(channels)}
        # A mapping may outlive a channel that training has since set aside, so it is `check` that objects.
        mapped = {
            channel_key(tag): by_name.get(channel_key(to), UNEXPECTED) for tag, to in config.mapping.items()
        }
        taken = set(mapped.values())
        self._by_key = {key: column for key, column in by_name.items() if column not in taken} | mapped
        self._columns: dict[str, int] = {}
        if config.mapping and taken == {UNEXPECTED}:
            tag, to = next(iter(config.mapping.items()))
            near = difflib.get_close_matches(to, channels, 1) or channels[:1]
            raise InputError(
                f"the mapping names none of the model's channels ({tag!r} = {to!r}): "
                f"write each as tag id = channel, such as {near[0]!r}"
            )

    def column(self, tag: str) -> int:
        """A nested key, `a.b.c`, also matches `a_b_c`, `a/b/c`, `b.c` and `c`."""
        if tag in self._columns:
            return self._columns[tag]
        if len(tag) > MAX_NAME:
            return UNEXPECTED
        key = channel_key(tag)
        keys = [key]
        if self._nested and not key.endswith(".label"):  # A nested one describes a sensor, not a fault.
            parts = key.split(".")
            keys += ["_".join(parts), "/".join(parts), *(".".join(parts[i:]) for i in range(1, len(parts)))]
        if len(self._columns) >= 10 * MAX_TAGS:
            self._columns.clear()
        self._columns[tag] = next((self._by_key[key] for key in keys if key in self._by_key), UNEXPECTED)
        return self._columns[tag]

    def is_unexpected(self, tag: str) -> bool:
        return self.column(tag) == UNEXPECTED

    def cells(self, tags: dict[str, Any]) -> tuple[Cells, str | None]:
        """The values by column, and the label if there is one."""
        columns = list(map(self._columns.get, tags))
        found = [self.column(tag) for tag in tags] if None in columns else columns
        cells: dict[Any, Any] = dict(zip(found, tags.values(), strict=True))
        cells.pop(UNEXPECTED, None)
        if len(cells) < len(found) - found.count(UNEXPECTED):
            cells = self._without_rivals(tags)
        label = printable(spelling.label(cells.pop(LABEL))) if LABEL in cells else None
        for column, value in cells.items():
            if type(value) is not float or value - value:  # The difference is NaN for infinity.
                cells[column] = spelling.number(value)
        return cells, label

    def _without_rivals(self, tags: dict[str, Any]) -> dict[int, Any]:
        """Of several tags that fit one channel, the one that bears its very name wins."""
        rivals: dict[int, list[str]] = {}
        for tag in tags:
            rivals.setdefault(self.column(tag), []).append(tag)
        rivals.pop(UNEXPECTED, None)
        cells = {}
        for column, found in rivals.items():
            best = [tag for tag in found if channel_key(tag) in self._by_key] or found
            if len(best) > 1 and column != LABEL:
                detail = f"{best[0]!r} and {best[1]!r} both fit {self.names[column]!r}: map the right one"
                raise BadMessage("ambiguous", detail)
            cells[column] = tags[best[0]]
        return cells
