"""Bend the slow predictions where a straight line fits badly, as for a turbine's power against the wind.

Each tag's straight-line error is fitted by a sum of piecewise linear curves, one in each other tag, as in
Hastie and Tibshirani, "Generalized additive models", Statistical Science 1 (1986). A tag keeps its curves
only if they narrow its slow error on rows that they were not fitted to.
"""

from collections.abc import Iterator

import numpy as np

from monitor.training.series import ewma

KNOTS = (0.005, 0.08, 0.3, 0.5, 0.7, 0.92, 0.995)  # quantiles; closer at the ends, where plants saturate
ROWS_A_SLOPE = 20  # that the history must have
MOST_TAGS, MOST_ROWS = 150, 20_000  # The work grows with the cube of the first.
RIDGE = 1e-3
OUTLIER = 3  # deviations at which an error is cut, so that a stop does not pull a curve down
PAYS = 0.85  # the most that may be left of a tag's slow error
SMALL = 0.1  # deviations. A slow error within this is below any limit already.

Tables = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # the last four fields of Relations


class Curves:
    def __init__(
        self, rows: np.ndarray, blocks: list[slice], folds: list[tuple[np.ndarray, np.ndarray]]
    ) -> None:
        """`folds` has the mean and the precision of the rows outside each block."""
        tags = rows.shape[1]
        self.folds, self.straight, self.pays = folds, np.ones(tags), np.zeros(tags, bool)
        self.without = np.ones((tags, tags))
        if not 1 < tags <= MOST_TAGS or len(rows) < ROWS_A_SLOPE * tags * (len(KNOTS) - 1):
            return
        stride = -(-len(rows) // MOST_ROWS)
        self.knots = np.quantile(rows[::stride], KNOTS, axis=0).T + 1e-3 * np.arange(len(KNOTS))
        self.rows = [rows[held][::stride] for held in blocks]
        self.ramps = [self._ramps(each) for each in self.rows]
        self.grams = [ramps.T @ ramps for ramps in self.ramps]
        self.fitted = [self._fit(mean, precision, number) for number, (mean, precision) in enumerate(folds)]
        straight, curved = [], []
        for held, ramps, (mean, precision), (centre, slopes) in zip(
            self.rows, self.ramps, folds, self.fitted, strict=True
        ):
            straight.append((held - mean) @ precision / precision.diagonal())
            curved.append(straight[-1] - (ramps - centre) @ slopes)
        before, after = (_slow_reach(np.concatenate(errors), stride) for errors in (straight, curved))
        self.pays = (after < PAYS * before) & (before > SMALL)
        self.straight[self.pays] = after[self.pays] / before[self.pays]
        for tag in range(tags if self.pays.any() else 0):
            reach = _slow_reach(np.concatenate([*self._errors_without(tag, straight, curved)]), stride)
            self.without[tag, self.pays] = after[self.pays] / np.maximum(reach, after[self.pays])
        np.fill_diagonal(self.without, 1)

    def whole(self, precision: np.ndarray) -> Tables:
        zero = np.zeros(len(precision))
        return self._tables(zero, *self._fit(zero, precision, None)) if self.pays.any() else self._none()

    def fold(self, number: int) -> Tables:
        return self._tables(self.folds[number][0], *self.fitted[number]) if self.pays.any() else self._none()

    def _errors_without(
        self, tag: int, straight: list[np.ndarray], curved: list[np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Block by block: the errors of the tags that have curves, while this one is left out."""
        for number, ((_, precision), (_, slopes)) in enumerate(zip(self.folds, self.fitted, strict=True)):
            values, errors = self.rows[number][:, [tag]], straight[number][:, [tag]]
            moved = self._ramps(values - errors, [tag]) - self._ramps(values, [tag])
            own_slopes = slopes.reshape(len(precision), -1, len(precision))[tag]
            by_lines = errors * (precision[tag] / precision.diagonal())[self.pays]
            yield curved[number][:, self.pays] - by_lines - moved @ own_slopes[:, self.pays]

    def _ramps(self, rows: np.ndarray, tags: list[int] | slice = slice(None)) -> np.ndarray:
        """Rows by (tags × segments): how far along each segment between two knots a tag is."""
        starts, ends = self.knots[tags, :-1], self.knots[tags, 1:]
        return (rows[:, :, None].clip(starts, ends) - starts).reshape(len(rows), -1)

    def _fit(
        self, mean: np.ndarray, precision: np.ndarray, held: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ramps' mean, and their slopes for each tag's error, without one block."""
        kept = [number for number in range(len(self.rows)) if number != held]
        ramps, rows = (np.concatenate([part[number] for number in kept]) for part in (self.ramps, self.rows))
        centre, tags = ramps.mean(axis=0), np.arange(len(mean))
        covariance = sum(self.grams[number] for number in kept) / len(ramps) - np.outer(centre, centre)
        inverse = np.linalg.inv(covariance + RIDGE * np.eye(len(centre)))
        by_tag = inverse.reshape(len(tags), -1, len(centre))
        own_blocks = by_tag.reshape(len(tags), -1, len(tags), len(KNOTS) - 1)[tags, :, tags]

        def regress(targets: np.ndarray) -> np.ndarray:
            slopes = inverse @ (ramps.T @ (targets - targets.mean(axis=0))) / len(ramps)
            # No tag may predict itself, so the share of its own ramps is handed on to the others.
            own = slopes.reshape(len(tags), -1, len(tags))[tags, :, tags]
            return slopes - np.einsum(
                "tsf,ts->ft", by_tag, np.linalg.solve(own_blocks, own[..., None])[..., 0]
            )

        errors = (rows - mean) @ precision / precision.diagonal()
        fitted = ramps @ (slopes := regress(errors)) - centre @ slopes
        reach = OUTLIER * (errors - fitted).std(axis=0)
        return centre, regress(fitted + (errors - fitted).clip(-reach, reach))

    def _tables(self, mean: np.ndarray, centre: np.ndarray, slopes: np.ndarray) -> Tables:
        """Each curve's value at each knot, for rows that are centred on `mean`."""
        tags = len(mean)
        slopes = (slopes * self.pays).reshape(tags, -1, tags)
        bends = np.zeros((tags, len(KNOTS), tags))
        bends[:, 1:] = (slopes * np.diff(self.knots)[:, :, None]).cumsum(axis=1)
        bends -= np.einsum("ts,tsp->tp", centre.reshape(tags, -1), slopes)[:, None]
        return self.knots - mean[:, None], bends, self.straight, self.without

    def _none(self) -> Tables:
        tags = len(self.pays)
        return np.zeros((tags, 0)), np.zeros((tags, 0, tags)), self.straight, np.ones((0, tags))


def _slow_reach(errors: np.ndarray, stride: int) -> np.ndarray:
    """How far the smoothed errors go, but for their worst hundredth."""
    return np.quantile(np.abs(ewma(errors, min(0.03 * stride, 1))), 0.99, axis=0)
