import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def recordings_folder():
    return Path(os.environ.get("FAULTWATCH_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def recordings():
    if not recordings_folder().is_dir():
        pytest.skip("needs the public recordings: set FAULTWATCH_DATA to their folder")
    return recordings_folder()


@pytest.fixture(scope="session")
def program():
    """Finds a program by name, or skips the test."""

    def find(name):
        return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or pytest.skip(f"needs {name}")

    return find


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FAULTWATCH_NO_SKIPS"):
        report.outcome = "failed"
    return report
