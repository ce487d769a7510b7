"""How many continuous 12 kHz sensors the daemon follows on one core, from MQTT to the alarm."""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.daemon import NEW_MOSQUITTO, work
from benchmarks.load import START, packets
from monitor.core.times import SECOND
from monitor.core.vibration.recording import Recording
from monitor.data.model_file import save_model
from monitor.live.feeds.waveform_blocks import encode_block
from monitor.training.vibration import Vibration, fit_vibration
from simulators.bearing import Bearing
from tests.live.harness import TOPIC, Daemon, Gateway, Mosquitto

RATE, SECONDS = 12_000, 12
FAILING = 20  # one sensor in so many
CASES = {  # the format, seconds in a message, sensors, and whether the model has labelled faults
    "float32, 1 s a message": ("float32", 1, 2000, False),
    "int16, 1 s a message": ("int16", 1, 2000, False),
    "int16, 1 s a message, a model with labelled faults": ("int16", 1, 1500, True),
    "float32, 0.1 s a message": ("float32", 0.1, 500, False),
    "JSON, 1 s a message": ("json", 1, 100, False),
}


def signal(defect, seconds, seed=0):
    """In counts of 0.1 mg."""
    return (Bearing(defect, seed=seed).take(round(seconds * RATE), 0.5) * 1e4).round()


def stream(form, seconds, sensors):
    def blocks(step):
        signals = [signal(defect, seconds, step) for defect in (None, "outer_race")]
        time = START + round(step * seconds * SECOND)
        payloads = [
            encode_block(time, x, RATE) if form == "json" else x.astype(form).tobytes() for x in signals
        ]
        return packets((TOPIC.format(asset=n), payloads[n % FAILING == 0]) for n in range(sensors))

    steps = round(SECONDS / seconds)
    if form == "json":
        return [packet for step in range(steps) for packet in blocks(step)]
    return (blocks(0) + blocks(1)) * (steps // 2)


def measure(form, seconds, sensors, labelled, folder):
    defects = (None, "inner_race", "outer_race") if labelled else (None,)
    recordings = [Recording("", signal(d, 20)[None, :, None], RATE, 1800, d or "normal") for d in defects]
    model = fit_vibration(recordings, Vibration("6205"))
    save_model(model, folder / "model")
    with Mosquitto(NEW_MOSQUITTO, folder) as broker, Gateway(broker) as gateway:
        flags = ("--model", folder / "model", "--broker", broker.url, "--topic", TOPIC, "--format", form)
        with Daemon(folder, *flags) as daemon:
            windows = sensors * (SECONDS * RATE // model.waveform.window)
            # A stall of the machine reads as a gap, which costs a window.
            used, wall = work(
                broker, daemon.wait_ready(), stream(form, seconds, sensors), windows / 2, sensors / seconds
            )
            taken = daemon.metric("samples_total")
            daemon.wait_for(taken)
        names = [event["diagnosis"] for event in gateway.events("raised")]
    assert names == ["outer_race"] * (sensors // FAILING), names
    capacity = sensors * SECONDS / used * taken / windows
    return f"{sensors:,}", f"{used / SECONDS:.0%}", f"{wall - SECONDS:.1f} s", f"{capacity:,.0f}"


def rows(titles):
    for title in titles:
        with tempfile.TemporaryDirectory() as folder:
            yield title, *measure(*CASES[title], Path(folder))


if __name__ == "__main__":
    chosen = [title for title in CASES if all(word in title for word in sys.argv[1:])]
    print_table(("Payload", "Sensors", "CPU", "Behind at the end", "Sensors a core"), rows(chosen))
