"""The constants that decide what a window's features are. A model carries them, as it does its rules."""

from monitor.core.stages import Constants


class Tolerances(Constants):
    clipped_share: float = 0.005  # of the samples at one extreme. Noise that is not clipped has one or two.

    # The shaft. A contrast is a peak's power over that between the harmonics.
    fewest_turns: float = 4  # in a window. With fewer, the peaks of neighbouring harmonics run together.
    speed_error: float = 0.03  # of a stated speed, about the slip of an induction motor under load
    clear_first: float = 20  # the contrast of a first harmonic that is sure: noise reaches it in no bin
    clear_overtone: float = 8  # of a second or third, which is sought in one place only
    clear_half: float = 8  # likewise of a peak at half the speed found, which puts that speed in doubt
    furthest: float = 1.8  # times a known speed that another is sought. Beyond lie its harmonics.
    faintest: float = 1e-3  # of the strongest peak's power, as a velocity. A fainter one is not the shaft.
    mains_error: float = 0.003  # by which a grid's frequency strays. A loaded induction motor slips further.
    peak_error: float = 0.15  # bins by which a clear peak's place may be misread

    # Defects.
    slip: float = 0.025  # Their frequencies are sought this far off, as balls slip and makers' sizes differ.
    fewest_impacts: float = 3  # in a window, below which they have no rhythm
    overtone_excess: float = 1  # over its first harmonic, at most, as it may be another defect's overtone
    synchronous: float = 0.005  # A peak this close to a multiple of the measured speed is the shaft's.
    lead: float = 0.15  # in score that a defect needs over such peaks: more than rounding to bins gives
