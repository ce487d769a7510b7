"""What a user would write in place of the daemon. Arguments: plain|river BROKER_PORT METRICS_PORT."""

import json
import sys

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client import Counter, Gauge, start_http_server


def plain_scorer():
    """One 52 by 52 product."""
    matrix = np.random.default_rng(0).normal(size=(52, 52))
    return lambda sample: float(np.linalg.norm(matrix @ np.array(list(sample.values()))))


def river_scorer():
    from river import anomaly, preprocessing

    model = preprocessing.StandardScaler() | anomaly.HalfSpaceTrees(seed=0)

    def score(sample):
        value = model.score_one(sample)
        model.learn_one(sample)
        return value

    return score


def main(kind: str, port: str, metrics_port: str) -> None:
    score = {"plain": plain_scorer, "river": river_scorer}[kind]()
    samples = Counter("faultwatch_samples", "")
    scores, alarms = Gauge("score", "", ["asset"]), Gauge("alarm", "", ["asset"])

    def on_message(_, __, message):
        sample, asset = json.loads(message.payload), message.topic.split("/")[1]
        del sample["timestamp"], sample["label"]
        value = score(sample)
        scores.labels(asset).set(value)
        alarms.labels(asset).set(value > 1)
        samples.inc()

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = on_message
    client.on_subscribe = lambda *_: start_http_server(int(metrics_port), "127.0.0.1")
    client.connect("127.0.0.1", int(port))
    client.subscribe("plant/+/data", qos=1)
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
