import re
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from monitor.cli import main
from monitor.cli.run import run
from monitor.live.config import load_config
from monitor.live.flags import Flags


def init(folder):
    result = CliRunner().invoke(main, ["init", str(folder)])
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def folder(tmp_path):
    init(tmp_path / "new" / "plant")
    return tmp_path / "new" / "plant"


def test_a_second_time_it_overwrites_nothing_and_restores_what_is_missing(folder):
    (folder / "compose.yaml").write_text("edited")
    (folder / "Dockerfile").unlink()
    assert re.findall("wrote (.*)", init(folder)) == [str(folder / "Dockerfile")]
    assert (folder / "compose.yaml").read_text() == "edited"


def test_compose_mounts_files_that_are_there_and_opens_ports_to_loopback_alone(folder):
    services = yaml.safe_load((folder / "compose.yaml").read_text())["services"]
    mounts = [volume.split(":")[0] for service in services.values() for volume in service["volumes"]]
    assert all((folder / mount).exists() for mount in mounts if mount.startswith("."))
    assert all(port.startswith("127.0.0.1:") for service in services.values() for port in service["ports"])
    command = [part.replace("/etc/faultwatch", str(folder)) for part in services["faultwatch"]["command"][1:]]
    assert load_config(Flags(**run.make_context("run", command).params)).broker.url == "mqtt://mosquitto:1883"


def test_the_kubernetes_workers_take_each_of_the_clusters_partitions_once(folder):
    _, workers = yaml.safe_load_all((folder / "kubernetes" / "workers.yaml").read_text())
    (container,) = workers["spec"]["template"]["spec"]["containers"]
    count, taken = container["env"][0]["value"], []
    for index in range(workers["spec"]["replicas"]):
        line = "\n".join(container["args"][1:]).replace("/etc/faultwatch", str(folder / "nats"))
        arguments = line.replace("$(INDEX)", str(index)).replace("$(WORKERS)", count).splitlines()
        taken += load_config(Flags(**run.make_context("run", arguments).params)).partitions
    (partitions,) = set(re.findall(r"partition\((\d+),", (folder / "nats" / "nats.conf").read_text()))
    assert sorted(map(int, taken)) == list(range(int(partitions)))


def test_systemd_rates_the_units_exposure_under_2_of_10(program, folder):
    unit = folder / "systemd" / "faultwatch.service"
    command = [program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit]
    assert not subprocess.run(command, check=True, capture_output=True).stderr
