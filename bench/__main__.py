"""Runs the modules of bench/cases, each of which has a docstring and `measure(folder)`."""

import argparse
import importlib
import os
import pkgutil
import platform
import tempfile
from pathlib import Path

from bench import cases


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)} (default: all)")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no {', '.join(sorted(unknown))}; choose from {', '.join(known)}")

    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in names:
        case = importlib.import_module(f"{cases.__name__}.{name}")
        print(f"\n{name}: {case.__doc__} (load average {os.getloadavg()[0]:.1f})", flush=True)
        # Not /tmp, which is often held in memory, where a commit costs nothing.
        with tempfile.TemporaryDirectory(prefix="lcxl-bench-", dir="/var/tmp") as folder:
            for figure in case.measure(Path(folder)):
                print(f"  {figure}", flush=True)


main()
