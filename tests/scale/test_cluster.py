from contextlib import ExitStack

import pytest

from monitor.live.mqtt.broker import Broker
from simulators.publishing import Message, Publisher
from tests.live.harness import Gateway, faultwatch, messages_of, offline, outline, wait_until
from tests.plants import plant_model, plant_run
from tests.scale.cluster import Cluster, total

FAULTS = ("leak", "overheat", "surge", None)
ASSETS, ROWS = 24, 160


@pytest.fixture
def cluster(program, tmp_path):
    with ExitStack() as stack:
        yield Cluster(stack.enter_context, program("nats-server"), tmp_path, plant_model())


def test_kills_and_a_change_in_the_number_of_workers_give_the_offline_events_and_rates(cluster):
    runs = [plant_run(ROWS, 100 + n, FAULTS[n % 4], start=15 + 2 * n, end=125) for n in range(ASSETS)]
    messages = [Message(0, *message) for message in messages_of(runs)]

    def publish(first, last, happenings=None):
        """Rows of every asset. Things happen at a row, while the messages before it are in flight."""

        def stream():
            for row in range(first, last):
                (happenings or {}).get(row, lambda: None)()
                yield from messages[row * ASSETS : (row + 1) * ASSETS]

        Publisher(Broker(cluster.urls)).publish(stream())

    # An asset's very first row always waits out `reorder`. Spare the test that, then use the shipped value.
    cluster.configure(reorder=0)
    workers = cluster.start(cluster.workers(3))
    gateway = cluster.running(Gateway(cluster.nodes[2]))
    publish(0, 1)
    wait_until(lambda: total(workers, "samples_total") == ASSETS)
    cluster.configure()
    for worker in workers:
        worker.hang_up()
        wait_until(lambda worker=worker: "reloaded the" in worker.log)

    worker, node = workers[1], cluster.nodes[0]
    publish(1, 100, {20: worker.kill, 35: worker.start, 50: node.kill, 75: node.start})
    wait_until(lambda: total(workers, "samples_total") == 100 * ASSETS, 120)
    assert all(0 < worker.metric("assets") < ASSETS for worker in workers)
    assert total(workers, "assets") == ASSETS
    alarms = open_alarms(workers)
    assert len(alarms) == 18
    owner = next(worker for worker in workers if open_alarms([worker]))
    owner.post("/api/acknowledge", id=min(open_alarms([owner])))
    alarms = open_alarms(workers)

    for worker in workers:
        assert worker.stop() == 0
    publish(100, 110)  # The gateways never pause.
    states, workers = [worker.state for worker in workers], cluster.workers(2)
    for worker in workers:
        handed = faultwatch("handover", *states, *worker.arguments, "--state", worker.state)
        assert handed.returncode == 0, handed.stderr
    cluster.start(workers)
    assert open_alarms(workers) == alarms
    publish(110, ROWS)
    wait_until(lambda: total(workers, "samples_total") == ROWS * ASSETS, 120)

    expected, rates = offline(plant_model(), runs)
    wait_until(lambda: len({event["id"] for event in gateway.received}) > len(expected))
    others = set(outline(gateway.events())) ^ set(expected)
    assert [kind for _, _, kind, *_ in others] == ["acknowledged"]
    assert total(workers, "normal_samples") == rates.rows["normal"]
    assert total(workers, "false_alarm_samples") == rates.alarmed["normal"]
    for fault in rates.faults:
        assert total(workers, "faulty_samples", fault=fault) == rates.rows[fault]
        assert total(workers, "detected_samples", fault=fault) == rates.alarmed[fault]
        assert total(workers, "diagnosed_samples", fault=fault) == rates.named[fault]


def open_alarms(workers):
    alarms = [alarm for worker in workers for alarm in worker.get("/api/alarms")]
    true = [alarm for alarm in alarms if not alarm["cleared"] and not alarm["asset"].startswith("normal")]
    return {alarm["id"]: alarm["acknowledged"] for alarm in true}
