import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from immucast.cli.main import run

pytest_plugins = ["tests.longitudinal", "tests.postgres"]

# No deadline, because a first call may compile a kernel.
settings.register_profile("seeded", deadline=None, derandomize=True, max_examples=40)
settings.load_profile("seeded")

DATA = Path(os.environ.get("IMMUCAST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of real studies and R oracles."""
    if not DATA.is_dir():
        pytest.skip("the real data is absent")
    return DATA


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process. It must succeed unless `fails` is set."""

    def call(*arguments, fails=False):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        result = Run(stop.value.code or 0, *capsys.readouterr())
        assert (result.code != 0) == fails, result.out + result.err
        return result

    return call
