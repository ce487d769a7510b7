import pytest
from click.testing import CliRunner

from monitor.cli import main


@pytest.fixture
def faultwatch(tmp_path, monkeypatch):
    """Runs a command in a fresh folder. Gives what it printed, or its message if it `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else result.stdout

    return run
