"""Fault injection: kill the daemon and restart the broker in mid-stream, then compare with an offline run."""

import random
import time
from dataclasses import replace

from tests.live.harness import TOPIC, Daemon, Gateway, Mosquitto, messages_of, offline, outline

MALFORMED_SHARE = 0.05


def malformed(payload, chance):
    cut = chance.randrange(len(payload))
    return chance.choice(
        [payload[:cut], b"\xff" + chance.randbytes(cut), b"[" * 5000, b'{"timestamp": "soon"}', b"7"]
    )


def inject(program, folder, model, model_file, runs, kills, restarts, seed=0):
    """Returns a summary, having checked that nothing was lost, repeated or changed."""
    chance = random.Random(seed)
    runs = [replace(run, name=f"asset-{number}") for number, run in enumerate(runs)]
    messages, samples = [], sum(map(len, runs))
    for topic, payload in messages_of(runs):
        if chance.random() < MALFORMED_SHARE:
            messages.append((topic, malformed(payload, chance)))
        messages.append((topic, payload))
    blows = ["kill"] * kills + ["restart"] * restarts
    chance.shuffle(blows)
    share = -(-len(messages) // len(blows))

    with (
        Mosquitto(program, folder, window=20) as broker,
        Gateway(broker) as gateway,
        Daemon(folder, "--model", model_file, "--broker", broker.url, "--topic", TOPIC) as daemon,
    ):
        daemon.wait_ready()
        for number, blow in enumerate(blows):
            part = messages[number * share : (number + 1) * share]
            if chance.random() < 0.3:  # It finds a backlog, and the blow may fall while it starts.
                gateway.publish(part)
                time.sleep(chance.uniform(0, 1))
            else:
                daemon.wait_ready()
                gateway.publish(part)
                time.sleep(chance.choice([0, chance.uniform(0, 0.05)]))
            if blow == "kill":
                daemon.kill()
                daemon.start()
            else:
                broker.stop()
                broker.start()
        daemon.wait_ready().wait_for(samples)

        events, rates = offline(model, runs)
        received = gateway.events()
        assert outline(received) == events
        assert daemon.metric("samples_total") == samples
        assert daemon.metric("fault_detection_ratio") == rates.fdr()
        assert daemon.metric("false_alarm_ratio") == rates.far
        assert daemon.metric("correct_diagnosis_ratio") == rates.cdr()
        repeats = sum(daemon.metric("rejected_total", reason=reason) for reason in ("duplicate", "late"))
        assert daemon.metric("rejected_total") - repeats >= len(messages) - samples
        assert "Traceback" not in daemon.log
        return {
            "samples": samples,
            "malformed": len(messages) - samples,
            "rejected": int(daemon.metric("rejected_total")),
            "events": len(events),
            "sent again": len(gateway.received) - len(received),
        }
