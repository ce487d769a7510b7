"""The shipped NATS cluster and its workers, on loopback."""

import os
import re
import subprocess
from pathlib import Path

from monitor.data.model_file import save_model
from tests.live.harness import Daemon, Process, free_port, listening, wait_until

SHIPPED = Path(__file__).parents[2] / "configs" / "nats"


class Node(Process):
    def __init__(self, program, folder, cluster_port, routes):
        self.program, self.log_file, self.port = program, folder.with_suffix(".log"), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.environment = {
            "NATS_NAME": folder.name,
            "NATS_STORE": str(folder),
            "NATS_MQTT": f"127.0.0.1:{self.port}",
            "NATS_CLUSTER": f"127.0.0.1:{cluster_port}",
            "NATS_ROUTES": routes,
        }

    def start(self):
        with self.log_file.open("ab") as log:
            command = [self.program, "--config", SHIPPED / "nats.conf"]
            self.process = subprocess.Popen(command, env=os.environ | self.environment, stderr=log)
        return self


class Cluster:
    """`running` enters a context, as ExitStack.enter_context does."""

    def __init__(self, running, program, folder, model):
        self.running, self.folder, self.config = running, folder, folder / "worker.toml"
        ports = [free_port() for _ in range(3)]
        routes = f"[{', '.join(f'nats://127.0.0.1:{port}' for port in ports)}]"
        self.nodes = [
            running(Node(program, folder / f"nats-{i}", port, routes)) for i, port in enumerate(ports)
        ]
        self.urls = tuple(node.url for node in self.nodes)
        save_model(model, folder / "model.fw")
        self.configure()
        wait_until(lambda: all(listening(node.port) for node in self.nodes))

    def configure(self, **changes):
        text = (SHIPPED / "worker.toml").read_text()
        for key, value in (changes | {"url": list(self.urls)}).items():
            text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
        self.config.write_text(text)

    def workers(self, count):
        """Not yet started."""
        return [
            Daemon(
                self.folder / f"worker-{index}-of-{count}",
                "--config",
                self.config,
                "--worker",
                f"{index}/{count}",
            )
            for index in range(count)
        ]

    def start(self, workers):
        for worker in workers:
            self.running(worker)
        for worker in workers:
            wait_until(lambda worker=worker: worker.request("/-/ready")[0] == 200, 120)
        return workers


def total(workers, metric, **labels):
    return sum(worker.metric(metric, **labels) or 0 for worker in workers)
