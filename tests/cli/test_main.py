import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from immucast.cli.spelling import as_command


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, env=os.environ | environment)


def test_greek_letters_are_spelt_out_on_a_windows_pipe():
    code = "from immucast.cli.main import run; run(['IFN\\u03b3\\u2265\\u00b5\\u5024'])"
    done = python(code, PYTHONIOENCODING="cp1252")
    assert "No such command 'IFNgamma>=µ\\u5024'" in done.stderr.decode("cp1252")


@pytest.mark.parametrize("module", ["typer", "immucast.cli.fit"])
def test_ctrl_c_while_a_module_loads_prints_no_traceback(module):
    done = python(f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Finder:
    def find_spec(name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("as extension modules do") from None
sys.meta_path.insert(0, Finder)
from immucast.cli.main import run
run(["fit", "--help"])
""")
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_printed_command_has_the_quotes_that_every_shell_knows():
    command = as_command("predict", "my model", "C:\\data\\new.csv", "--out", "a&b.csv")
    assert command == 'immucast predict "my model" "C:\\data\\new.csv" --out "a&b.csv"'
    words = ["it's", 'a "b"', "end\\", ""]
    assert shlex.split(as_command(*words))[1:] == words


@pytest.mark.parametrize("second", [["--target", "b"], ["--target=b"]])
def test_two_targets_are_refused(cli, second):
    refusal = cli("fit", "f.csv", "--target", "a", *second, "--out", "m", fails=True)
    assert "--target is given as a and as b" in refusal.err


def test_the_same_target_twice_and_another_seed_pass(cli):
    options = ["--target", "a", "--target", "a", "--seed", 1, "--seed", 2]
    assert "no such file" in cli("check", "absent.csv", *options, fails=True).err


def test_predict_loads_nothing_that_only_fitting_needs(tmp_path):
    folder = Path(__file__).parents[1] / "fixtures" / "model-1"
    words = ["predict", folder, folder / "cells.csv", folder / "serum.csv"]
    words += ["--outcome", folder / "outcome.csv", "--out", tmp_path / "predicted.csv"]
    done = python(f"""
import atexit, sys
from immucast.cli.main import run
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
run({list(map(str, words))})
""")
    loaded = set(done.stderr.decode().split())
    assert done.returncode == 0 and "immucast.models.apply" in loaded
    assert not loaded & {"immucast.solver", "numba", "scipy.stats", "sklearn", "matplotlib"}
    # The oldest SciPy loads scipy.linalg with scipy.special, which `predict` needs.
    unavoidable = python("import sys, scipy.special; print(*sys.modules)").stdout.decode().split()
    assert "scipy.linalg" not in loaded - set(unavoidable)
