"""How a vibration model turns samples into rows."""

from monitor.core.stages import Frozen


class Waveform(Frozen):
    sample_rate: float
