import resource
from dataclasses import replace
from threading import Lock

import msgspec
import pandas as pd
import psutil
import pytest

from monitor.data.model_file import load_model
from monitor.data.tables import read_runs
from monitor.live.mqtt.broker import Broker, connected
from tests.live.chaos import inject
from tests.live.harness import (
    TOPIC,
    Daemon,
    Gateway,
    Mosquitto,
    faultwatch,
    messages_of,
    offline,
    outline,
    samples_of,
    wait_until,
)
from tests.plants import PERIOD, plant_model, plant_run


def episodes(rows=300):
    return [plant_run(rows, 5, "leak", 100, 200), plant_run(rows, 6, "overheat", 140), plant_run(rows, 7)]


def assert_as_offline(daemon, gateway, runs, model=None):
    events, rates = offline(model or plant_model(), runs)
    daemon.wait_for(sum(map(len, runs)))
    assert outline(gateway.events()) == events
    assert {"raised", "diagnosed", "cleared"} <= {event[2] for event in events}
    assert daemon.metric("samples_total") == sum(map(len, runs))
    assert daemon.metric("fault_detection_ratio") == rates.fdr()
    assert daemon.metric("false_alarm_ratio") == rates.far


def test_the_test_runs_through_mosquitto_give_what_score_gives(
    recordings, running, broker, gateway, tmp_path
):
    path, test = tmp_path / "te.fw", recordings / "te" / "test"
    faultwatch("train", recordings / "te" / "train", "-o", path).check_returncode()
    faultwatch("score", path, test, "-o", tmp_path / "scores.csv").check_returncode()
    daemon = running(Daemon(tmp_path, "--model", path, "--broker", broker.url, "--topic", TOPIC)).wait_ready()
    runs = read_runs([test])
    gateway.publish(messages_of(runs))
    assert_as_offline(daemon, gateway, runs, load_model(path))

    scores = pd.read_csv(tmp_path / "scores.csv")
    changes = scores[scores.alarm != scores.groupby("file").alarm.shift(fill_value=0)]
    expected = {
        (row.file, row.timestamp, "raised" if row.alarm else "cleared") for row in changes.itertuples()
    }
    assert {(e["asset"], e["timestamp"], e["type"]) for e in gateway.events("raised", "cleared")} == expected


def test_kills_broker_restarts_and_bad_messages_change_nothing(either_mosquitto, model_file, tmp_path):
    runs = [
        plant_run(600, seed, ("leak", "overheat")[seed % 2], 50 * seed, 50 * seed + 120)
        for seed in range(1, 9)
    ]
    summary = inject(either_mosquitto, tmp_path, plant_model(), model_file, runs, kills=6, restarts=2)
    assert summary["events"] >= 3 * len(runs)
    assert summary["malformed"] > 100


def test_a_broker_that_forgot_the_session_is_subscribed_to_again(
    either_mosquitto, running, model_file, tmp_path
):
    broker = running(Mosquitto(either_mosquitto, tmp_path, shipped=False))
    daemon = running(
        Daemon(tmp_path, "--model", model_file, "--broker", broker.url, "--topic", TOPIC)
    ).wait_ready()
    broker.stop()
    wait_until(lambda: daemon.metric("broker_connected") == 0)
    assert (daemon.request("/-/healthy")[0], daemon.request("/-/ready")[0]) == (200, 503)
    broker.start()
    daemon.wait_ready()
    gateway = running(Gateway(broker))
    gateway.publish(messages_of(episodes()))
    assert_as_offline(daemon, gateway, episodes())


def test_samples_that_the_broker_dropped_are_counted(either_mosquitto, running, model_file, tmp_path):
    broker = running(Mosquitto(either_mosquitto, tmp_path, shipped=False))
    gateway = running(Gateway(broker))
    daemon = running(
        Daemon(tmp_path, "--model", model_file, "--broker", broker.url, "--topic", TOPIC)
    ).wait_ready()
    messages = messages_of([plant_run(1400)])
    assert daemon.stop() == 0
    gateway.publish(messages[:1300])  # Mosquitto queues 1,000.
    daemon.start().wait_ready().wait_for(1000)
    gateway.publish(messages[1300:])
    daemon.wait_for(1100)
    assert (daemon.metric("gaps_total"), daemon.metric("missed_samples_total")) == (1, 300)


@pytest.mark.parametrize("new", [False, True])
def test_a_burst_beyond_the_brokers_queue_is_not_lost_while_the_daemon_is_busy(
    running, program, request, model_file, tmp_path, new
):
    mosquitto = request.getfixturevalue("new_mosquitto") if new else program("mosquitto")
    broker = running(Mosquitto(mosquitto, tmp_path, shipped=False))
    gateway = running(Gateway(broker))
    daemon = running(Daemon(tmp_path, "--model", model_file, "--broker", broker.url, "--topic", TOPIC))
    process = psutil.Process(daemon.wait_ready().process.pid)
    process.suspend()
    gateway.publish(messages_of(episodes(1000)))
    process.resume()
    assert_as_offline(daemon, gateway, episodes(1000))


def test_a_listener_that_is_busy_loses_no_burst_either(running, new_mosquitto, tmp_path):
    broker = running(Mosquitto(new_mosquitto, tmp_path, shipped=False))
    gateway, messages, heard, busy = running(Gateway(broker)), messages_of(episodes(1000)), [], Lock()

    def on_message(*arguments):
        with busy:
            heard.append(arguments[-1])

    with connected(Broker(broker.url), ["plant/#"], on_message):
        with busy:
            gateway.publish(messages)
        wait_until(lambda: len(heard) == len(messages))


def test_a_changed_topic_keeps_the_assets_and_drops_the_old_subscription(daemon, gateway):
    runs, moved = episodes(), "site/{asset}/samples"
    gateway.publish(messages_of([run[:150] for run in runs]))
    daemon.wait_for(450)
    daemon.kill()
    daemon.arguments[-1] = moved
    daemon.start().wait_ready()
    gateway.publish(messages_of([plant_run(20, name="stray")]))
    gateway.publish(messages_of([run[150:] for run in runs], moved))
    assert_as_offline(daemon, gateway, runs)
    assert daemon.metric("rejected_total") == 0


def test_a_full_disk_stops_acknowledging_and_then_recovers(daemon, gateway):
    runs, process = episodes(1000), psutil.Process(daemon.process.pid)
    messages, unlimited = messages_of(runs), process.rlimit(resource.RLIMIT_FSIZE)
    gateway.publish(messages[:150])
    daemon.wait_for(150)
    process.rlimit(resource.RLIMIT_FSIZE, (100_000, unlimited[1]))
    gateway.publish(messages[150:])
    wait_until(lambda: daemon.request("/-/healthy")[0] == 503)
    assert daemon.metric("storage_healthy") == 0
    assert daemon.metric("samples_total") < len(messages)
    assert daemon.request("/api/shelve", {"asset": runs[0].name, "seconds": 5})[0] == 503
    process.rlimit(resource.RLIMIT_FSIZE, unlimited)
    assert_as_offline(daemon.wait_ready(), gateway, runs)


def test_a_second_daemon_is_refused_the_folder_but_not_the_broker(daemon, gateway, running, tmp_path):
    refused = faultwatch("run", *daemon.arguments, "--state", daemon.state, "--listen", "127.0.0.1:0")
    assert refused.returncode == 1
    assert "another faultwatch is using the state folder" in refused.stderr

    other = running(Daemon(tmp_path / "other", *daemon.arguments)).wait_ready()
    gateway.publish(messages_of(episodes()))
    for each in (daemon, other):
        assert_as_offline(each, gateway, episodes())
        assert each.metric("broker_connections_total") == 1


def test_a_retained_sample_is_scored_once(daemon, gateway):
    run = plant_run(30)
    untimed = msgspec.json.encode(dict(zip(run.channels, run.values[0].tolist(), strict=True)))
    gateway.publish([*messages_of([run]), ("plant/untimed/data", untimed)], retain=True)
    daemon.wait_for(31)
    daemon.stop()
    daemon.start().wait_ready()
    wait_until(lambda: daemon.metric("rejected_total") == 2)
    assert daemon.metric("samples_total") == 31


def test_memory_stays_flat(daemon, gateway):
    def resident_after(first):
        runs = [replace(run, times=run.times + first * PERIOD) for run in fleet]
        gateway.publish([(f"plant/{run.name}/data", msgspec.json.encode(samples_of(run))) for run in runs])
        daemon.wait_for((first + 250) * len(fleet))
        return psutil.Process(daemon.process.pid).memory_info().rss

    fleet = [plant_run(250, seed, "leak" if seed < 2 else None, 100, 150) for seed in range(20)]
    resident = [resident_after(first) for first in range(0, 10_000, 250)]
    assert max(resident[20:]) < 1.1 * max(resident[:20])
