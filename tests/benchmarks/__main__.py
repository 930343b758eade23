"""Print each figure beside its target; exit with 1 if any is missed."""

import argparse
import importlib
import re
import sys
from pathlib import Path

from tests.benchmarks.figures import Skipped


def number(value):
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def line(figure):
    bounds = [(">=", figure.at_least), ("<=", figure.at_most)]
    target = ", ".join(f"{sign} {number(bound)}" for sign, bound in bounds if bound is not None)
    verdict = "MISS" if figure.missed else "ok" if target else ""
    return (
        f"  {figure.name:<66}{number(figure.value):>9} {figure.unit:<8}{target:<18}{verdict:<5}{figure.note}"
    )


def main():
    modules = Path(__file__).parent.glob("*.py")
    known = sorted(path.stem for path in modules if re.search(r"^def run\(\)", path.read_text("utf-8"), re.M))
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; by default all")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark is named {unknown.pop()}; choose from {', '.join(known)}")
    misses = 0
    for name in names:
        print(name, flush=True)
        try:
            for figure in importlib.import_module(f"tests.benchmarks.{name}").run():
                print(line(figure).rstrip(), flush=True)
                misses += figure.missed
        except Skipped as reason:
            print(f"  skipped: {reason}")
    print(f"{misses} target{'' if misses == 1 else 's'} missed")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
