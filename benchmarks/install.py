"""Install the committed project outside the checkout, from a wheel and from a git URL, and run the demo."""

import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import print_table
from tests.simulators.demo import Demo

CHECKOUT = Path(__file__).parents[1]


def run(*command: object) -> None:
    subprocess.run([str(part) for part in command], check=True, stdout=subprocess.DEVNULL)


def environment(folder: Path, requirement: str) -> Path:
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", "--quiet", requirement)
    return folder / "bin"


def wheel_through_sdist(folder: Path) -> Path:
    run("git", "clone", "--quiet", CHECKOUT, folder / "clone")
    run(
        environment(folder / "builder", "build") / "python",
        "-m",
        "build",
        "--outdir",
        folder,
        folder / "clone",
    )
    (wheel,) = folder.glob("*.whl")
    packages = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packages == {"monitor", "simulators"}, packages
    return wheel


def try_out(name: str, url: str, folder: Path) -> list[str]:
    command = environment(folder / "environment", f"faultwatch[demo] @ {url}") / "faultwatch"
    run(command, "init", folder / "plant")
    assert (folder / "plant" / "grafana" / "faultwatch.json").is_file()
    started, seconds = time.monotonic(), []
    with Demo(folder, [command]) as demo:
        for milestone in ("Its page is at", "plant-1 +ALARM", "pump-2 +ALARM"):
            demo.says(milestone)
            seconds.append(f"{time.monotonic() - started:.1f} s")
        assert demo.request("/app.js")[0] == 200
        assert demo.stop(signal.SIGINT) == 0
    return [name, *seconds]


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder = Path(name)
        # Older versions of pip refuse a git URL that has no host.
        urls = {"wheel": wheel_through_sdist(folder).as_uri(), "git URL": f"git+file://localhost{CHECKOUT}"}
        print_table(
            ("Installed from", "Page is up", "First process alarm", "First bearing alarm"),
            (try_out(name, url, folder / str(index)) for index, (name, url) in enumerate(urls.items())),
        )
