"""Run benchmark areas, print their tables and put them into docs/benchmarks.md."""

import argparse
import re
from importlib import import_module
from pathlib import Path

from benchmarks.page import figure, publish, section


def areas() -> list[str]:
    """Name the modules that define `measure`, without importing them or their peers."""
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in modules if re.search(r"(?m)^def measure\(", path.read_text())]


def main() -> None:
    known = areas()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"default: {' '.join(known)}")
    chosen = parser.parse_args().areas or known
    if unknown := sorted(set(chosen) - set(known)):
        parser.error(f"no area {', '.join(unknown)}; choose from {', '.join(known)}")
    for area in chosen:
        module = import_module(f"benchmarks.{area}")
        rows = module.measure()
        text = section(area, module.__doc__ or area, rows)
        print(text, flush=True)
        if hasattr(module, "FIGURE"):
            text += figure(area, rows, module.FIGURE)
        publish(area, text)


if __name__ == "__main__":
    main()
