"""The shaft's harmonics: how fast it really turns, and how strongly each order vibrates.

Spectra are plain transforms, windows by axes by bins. A speed is given in turns a window, which is also the
bin of its first harmonic.
"""

import numpy as np

from monitor.core.compiled import Record, compiled, inlined

ORDERS = ("order_1", "order_2", "orders_3_to_10")
ROTOR_FAULTS = ("imbalance", "misalignment", "looseness")  # what a rise of each means
HIGHEST_ORDER = 10
MAINS = (50, 60, 100, 120)  # Hz. A motor's magnetic pull is at twice its supply's frequency.
LOBE = 3  # bins that hold a tone's power under a Hann taper
LEAST_TONE = 0.05  # of the power at a harmonic. Taking the background away could otherwise leave nothing.


@compiled
def find_turns(
    tolerances: Record,
    spectra: np.ndarray,
    seconds: float,
    bounds: tuple[float, float],
    is_last: bool,
    turns: np.ndarray,
) -> None:
    """Fills each NaN in `turns` with the lowest clear peak in the bounds that has a clear overtone, if any.

    Mains hum has overtones too. It passes for the shaft only in the last search, and only without a rival.
    """
    fewest, most = bounds
    for window in range(len(turns)):
        if not np.isnan(turns[window]):
            continue
        spectrum, strongest = spectra[window], 0.0
        first, end = lines_within(tolerances, spectrum, fewest, most)
        for line in range(first, end):
            strongest = max(strongest, velocity_power(spectrum, line))
        faintest = tolerances.faintest * strongest
        for line in range(first, end):
            if not is_peak(spectrum, line) or velocity_power(spectrum, line) <= faintest:
                continue
            trial = peak_near(spectrum, line, 0)
            if not (fewest <= trial <= most and is_first_order(tolerances, spectrum, trial)):
                continue
            if is_mains(tolerances, trial, seconds) and (
                not is_last or has_rival(tolerances, spectrum, trial)
            ):
                continue
            half = trial / 2  # With a trace there, the peak may as well be a second order.
            if half < first or contrast(spectrum, half, 1) < tolerances.clear_half:
                turns[window] = trial
            break


@inlined
def lines_within(tolerances: Record, spectrum: np.ndarray, fewest: float, most: float) -> tuple[int, int]:
    """The first bin, and the end."""
    return int(max(fewest, tolerances.fewest_turns)), int(min(most + 1, spectrum.shape[1] / 4)) + 1


@inlined
def is_peak(spectrum: np.ndarray, line: int) -> bool:
    return power(spectrum, line) > max(power(spectrum, line - 1), power(spectrum, line + 1))


@inlined
def is_first_order(tolerances: Record, spectrum: np.ndarray, turns: float) -> bool:
    overtone = max(contrast(spectrum, turns, 2), contrast(spectrum, turns, 3))
    return contrast(spectrum, turns, 1) > tolerances.clear_first and overtone > tolerances.clear_overtone


@inlined
def has_rival(tolerances: Record, spectrum: np.ndarray, turns: float) -> bool:
    """Whether the shaft could be another clear peak: a slower one, or one with more velocity."""
    own, own_floor = round(turns), background(spectrum, turns, 1)
    first, end = lines_within(tolerances, spectrum, turns / tolerances.furthest, turns * tolerances.furthest)
    for line in range(first, end):
        leads = line < own or velocity_power(spectrum, line) > velocity_power(spectrum, own)
        # The hum may lie just where this peak's background is read.
        floor = min(background(spectrum, line, 1), own_floor)
        is_clear = is_peak(spectrum, line) and power(spectrum, line) > tolerances.clear_first * floor
        if leads and is_clear and abs(line - own) > 1:
            return True
    return False


@inlined
def is_mains(tolerances: Record, line: float, seconds: float) -> bool:
    found = False
    for hertz in MAINS:
        found |= abs(line - hertz * seconds) < max(tolerances.mains_error * line, tolerances.peak_error)
    return found


@compiled
def drop_untraced(tolerances: Record, spectra: np.ndarray, seconds: float, rpm: np.ndarray) -> None:
    """Puts NaN in place of each speed whose first harmonic does not stand out at all, or may be hum."""
    for window in range(len(rpm)):
        spectrum, turns = spectra[window], rpm[window] * seconds / 60
        if tolerances.fewest_turns <= turns < spectra.shape[2] / 4:
            trial = peak_near(spectrum, turns, tolerances.speed_error * turns)
            is_hum = is_mains(tolerances, trial, seconds) and has_rival(tolerances, spectrum, trial)
            is_near = abs(trial - turns) <= tolerances.speed_error * turns + 0.5  # Or it is another's skirt.
            if is_hum or not (is_near and contrast(spectrum, trial, 1) > tolerances.clear_overtone):
                rpm[window] = np.nan


@compiled
def refine_turns(tolerances: Record, spectra: np.ndarray, turns: np.ndarray) -> None:
    """Moves each speed to its first two harmonics, if clear. Higher ones may be a bearing's tones."""
    for window in range(len(turns)):
        spectrum, stated = spectra[window], turns[window]
        if not tolerances.fewest_turns <= stated < spectra.shape[2] / 4:
            continue
        reach, total, weights = tolerances.speed_error * stated, 0.0, 0.0
        for order in range(1, 3):
            trial = peak_near(spectrum, order * stated, order * reach) / order
            height = contrast(spectrum, trial, order) if abs(trial - stated) <= reach else 0.0
            if height > tolerances.clear_overtone:
                weight = height * order**2  # the inverse of its variance
                total, weights = total + weight * trial, weights + weight
        if weights:
            turns[window] = total / weights


@compiled
def order_powers(tolerances: Record, spectra: np.ndarray, turns: np.ndarray, powers: np.ndarray) -> None:
    """Fills windows by axes by ORDERS with their tones' power over their bins squared, as for a velocity.

    A damaged bearing lifts the whole spectrum, so the background between the harmonics is taken away.
    """
    for window in range(len(turns)):
        speed = turns[window]
        for axis in range(spectra.shape[1]):
            spectrum = spectra[window, axis : axis + 1]
            for group in range(len(ORDERS)):
                whole = tones = 0.0
                for order in range(group + 1, (group + 1 if group < 2 else HIGHEST_ORDER) + 1):
                    if speed >= tolerances.fewest_turns and (order + 1) * speed < spectra.shape[2] - 2:
                        line, weight = round(order * speed), (order * speed) ** -2
                        lobe = power(spectrum, line - 1) + power(spectrum, line) + power(spectrum, line + 1)
                        whole += weight * lobe
                        tones += weight * (lobe - LOBE * background(spectrum, speed, order))
                powers[window, axis, group] = max(tones, LEAST_TONE * whole) if whole else np.nan


@inlined
def power(spectrum: np.ndarray, line: int) -> float:
    """In one bin, over all the axes, under a Hann taper that is applied to the transform."""
    total = 0.0
    for axis in range(len(spectrum)):
        tapered = 2 * spectrum[axis, line] - spectrum[axis, line - 1] - spectrum[axis, line + 1]
        total += tapered.real**2 + tapered.imag**2
    return total


@inlined
def velocity_power(spectrum: np.ndarray, line: int) -> float:
    """The same as a velocity, up to a constant."""
    return power(spectrum, line) / line**2


@inlined
def background(spectrum: np.ndarray, turns: float, order: int) -> float:
    """The power of a bin halfway to the harmonics on each side."""
    below, above = int((order - 0.5) * turns), int((order + 0.5) * turns)
    if turns < 2 * LOBE:  # Only the middle bin is clear of both harmonics.
        return np.sqrt(power(spectrum, max(below, 1)) * power(spectrum, above + 1))
    lower = power(spectrum, below) + power(spectrum, below + 1)
    return np.sqrt(lower * (power(spectrum, above) + power(spectrum, above + 1))) / 2


@inlined
def contrast(spectrum: np.ndarray, turns: float, order: int) -> float:
    return power(spectrum, round(order * turns)) / background(spectrum, turns, order)


@inlined
def peak_near(spectrum: np.ndarray, place: float, reach: float) -> float:
    """Where the highest peak within reach lies, between bins. It is exact for a tone under a Hann taper."""
    top = round(place)
    for line in range(round(place - reach), round(place + reach) + 1):
        if power(spectrum, line) > power(spectrum, top):
            top = line
    left, right = np.sqrt(power(spectrum, top - 1)), np.sqrt(power(spectrum, top + 1))
    whole = left + 2 * np.sqrt(power(spectrum, top)) + right
    return top + 2 * (right - left) / whole if whole else top
