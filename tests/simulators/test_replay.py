import json
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from monitor.core.errors import InputError
from monitor.core.times import GAP_PERIODS, SECOND
from monitor.data.model_file import save_model
from monitor.live.mqtt.broker import Broker, connected
from simulators import publishing
from simulators.demo.plants import tennessee_eastman_folder
from simulators.publishing import Message, Publisher, paced
from simulators.replay import assign, messages, table_source
from tests.live.harness import (
    TOPIC,
    Daemon,
    Gateway,
    Mosquitto,
    faultwatch,
    free_port,
    offline,
    outline,
    wait_until,
)
from tests.plants import PERIOD, plant_model, plant_run, write_csv


def sent(runs, pattern=TOPIC, batch=1, **options):
    assigned = assign([table_source(run, batch) for run in runs], pattern, **options)
    return [(due, topic, json.loads(payload)) for due, topic, payload, _ in messages(assigned)]


@pytest.fixture
def broker(program, tmp_path):
    with Mosquitto(program("mosquitto"), tmp_path) as broker:
        yield broker


def test_a_row_is_one_object_with_exact_values_and_null_for_a_missing_one():
    run = plant_run(3)
    run.values[0, 1] = np.nan
    values = dict(zip(run.channels, run.values[0], strict=True)) | {"pressure": None}
    assert sent([run])[0][2] == {"timestamp": "2026-01-01T00:00:00Z", **values, "label": "normal"}
    assert "label" not in sent([replace(run, labels=None)])[0][2]
    assert [len(rows) for *_, rows in sent([run], batch=2)] == [2, 1]


def test_files_start_together_as_assets_with_distinct_names_that_fit_a_topic():
    runs = [plant_run(2, name=name) for name in ("a.csv.gz", "a.csv", "b+#.dat")]
    runs[1] = replace(runs[1], times=runs[1].times + 1000 * PERIOD)
    topics = ["plant/a/data", "plant/a_2/data", "plant/b__/data"]
    assert [each[:2] for each in sent(runs)] == [(due, topic) for due in (0, PERIOD) for topic in topics]
    assert {topic for _, topic, _ in sent(runs[:1], copies=2)} == {"plant/a-1/data", "plant/a-2/data"}


def test_overlapping_files_of_one_asset_are_moved_apart_so_that_none_is_late():
    published = sent([plant_run(3), plant_run(3)], asset="r1")
    times = np.array([np.datetime64(sample["timestamp"][:-1], "ns") for *_, sample in published]).astype(int)
    assert np.diff(times).tolist() == [PERIOD, PERIOD, 2 * GAP_PERIODS * PERIOD, PERIOD, PERIOD]
    assert [each[:2] for each in published] == [(row * PERIOD, "plant/r1/data") for row in range(6)]


@pytest.mark.parametrize(
    ("pattern", "options", "cause"),
    [
        ("plant/+/data", {}, "wildcard"),
        ("plant/{unit}", {}, "placeholder"),
        ("plant/data", {"copies": 2}, "need {asset}"),
        (TOPIC, {"asset": "a/b"}, "one level"),
    ],
)
def test_a_topic_that_cannot_be_published_to_is_refused(pattern, options, cause):
    with pytest.raises(InputError, match=cause):
        sent([plant_run(2)], pattern, **options)


@pytest.mark.parametrize(
    ("speed", "expected"), [(60, [0.1, 1, 2]), (1e9, [0.1, 0.2, 0.3]), (None, [0.1, 0.2, 0.3])]
)
def test_the_pace_is_the_slower_of_the_speed_and_the_rate_limit(monkeypatch, speed, expected):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(publishing, "time", clock := Clock())
    minutes = [Message(minute * 60 * SECOND, "t", b"", rows=5) for minute in range(3)]
    assert [clock.now for _ in paced(minutes, speed, 50)] == pytest.approx(expected)


def test_replay_at_full_speed_gives_the_offline_events(broker, tmp_path):
    runs = [plant_run(800, 7, "leak", end=500), plant_run(800, 8, "overheat"), plant_run(800, 9)]
    files = [write_csv(run, tmp_path / f"{run.name}.csv") for run in runs]
    save_model(plant_model(), model := tmp_path / "plant.fw")
    arguments = "--broker", broker.url, "--topic", TOPIC
    with Daemon(tmp_path, "--model", model, *arguments) as daemon, Gateway(broker) as gateway:
        daemon.wait_ready()
        assert "all 2,400 messages" in faultwatch("replay", *files, *arguments).stdout
        daemon.wait_for(2400)
        events, rates = offline(plant_model(), runs)
        assert outline(gateway.events()) == events
        assert daemon.metric("fault_detection_ratio") == rates.fdr()


def test_tennessee_eastman_files_and_manifests_are_published_with_their_labels(broker, tmp_path):
    folder = tennessee_eastman_folder() or pytest.skip("needs bibmon")
    signal = np.random.default_rng(0).normal(size=20_000).astype(np.float32)
    np.save(tmp_path / "pump.npy", signal)
    (tmp_path / "manifest.csv").write_text("file,sample_rate,label\npump.npy,10000,ball\n")
    heard = {"d01_te": [], "pump": []}
    with connected(Broker(broker.url), ["+"], lambda _, __, m: heard[m.topic].append(json.loads(m.payload))):
        for data in (folder / "d01_te.dat", tmp_path / "manifest.csv"):
            assert faultwatch("replay", data, "--broker", broker.url, "--topic", "{asset}").returncode == 0
        wait_until(lambda: len(heard["pump"]) == 3)
    assert [sample["label"] == "normal" for sample in heard["d01_te"]] == [True] * 160 + [False] * 800
    assert np.array_equal(np.concatenate([block["samples"] for block in heard["pump"]], dtype="f4"), signal)
    assert {block["label"] for block in heard["pump"]} == {"ball"}


def test_a_restart_of_the_broker_loses_no_message_and_keeps_their_order(program, tmp_path):
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(program("mosquitto"), tmp_path))
        listener = stack.enter_context(Gateway(broker))

        def stream():
            for number in range(600):
                if number == 300:
                    broker.stop()
                    broker.start()
                yield Message(0, "faultwatch/a/events", b'{"id": %d}' % number)

        Publisher(Broker(broker.url)).publish(stream())
        assert [event["id"] for event in listener.events()] == list(range(600))


def test_a_message_that_the_broker_will_never_take_is_an_error(program, tmp_path):
    limited = Mosquitto(program("mosquitto"), tmp_path, extra="allow_anonymous true\nmax_packet_size 100")
    with limited, pytest.raises(InputError, match="hangs up on 'big'"):
        Publisher(Broker(limited.url)).publish([Message(0, "big", bytes(200))])


def test_an_absent_broker_is_named(tmp_path):
    url = f"mqtt://127.0.0.1:{free_port()}"
    result = faultwatch(
        "replay", write_csv(plant_run(5), tmp_path / "a.csv"), "--broker", url, "--topic", TOPIC
    )
    assert result.returncode == 1
    assert f"cannot reach the broker at {url}" in result.stderr
