import subprocess
import sys

from immucast.solver import compiled, enet_path
from immucast.solver.kernels import compiler


def test_a_second_process_finds_the_kernels_compiled():
    enet_path([[0.0], [1.0]], [0.0, 1.0])
    assert compiled()
    code = "from immucast.solver import compiled; raise SystemExit(not compiled())"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_change_to_any_kernel_file_changes_the_cache_key(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "__file__", str(tmp_path / "compiler.py"))
    (tmp_path / "ldl.py").write_text("old")
    before = compiler.source_version()
    (tmp_path / "ldl.py").write_text("new")
    assert compiler.source_version() != before
