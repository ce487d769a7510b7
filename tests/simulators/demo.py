"""`faultwatch demo`, running, for tests and benchmarks."""

import os
import re
import subprocess
from contextlib import suppress

import psutil

from tests.live.harness import COMMAND, Daemon, wait_until


class Demo(Daemon):
    """Its output is piped to the log, and its temporary files go to `scratch`."""

    def __init__(self, folder, command=(COMMAND,)):
        super().__init__(folder)
        self.command, self.scratch = command, folder / "scratch"
        self.scratch.mkdir()

    def start(self):
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [*self.command, "demo", "--listen", f"127.0.0.1:{self.port}"],
                stdout=log,
                stderr=log,
                cwd=self.scratch,
                env=os.environ | {"TMPDIR": str(self.scratch)},
            )
        return self

    def says(self, pattern):
        def found():
            assert self.process.poll() is None, self.log
            return re.search(pattern, self.log)

        return wait_until(found, 120)

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children() if self.process.poll() is None else ():
                child.kill()
        super().kill()
