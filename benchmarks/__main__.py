"""`python -m benchmarks [NAME] [--quick] [--data FOLDER]`. Exits 1 if a figure is beyond its limit."""

import argparse
import os
import re
import shutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.limits import limits_of
from benchmarks.page import PAGES, write_section
from benchmarks.report import Report

PROGRAMS = {
    "Blender": "blender",
    "npm": "npm",
    "Chromium": "chromium",
    "`unshare`": "unshare",
    "`ip`": "ip",
    "libfaketime": "faketime",
}


def _needs() -> dict[str, tuple[list[str], list[str]]]:
    """By benchmark, its data sets and programs, from the table that tells its readers."""
    rows = re.findall(
        r"^\| \[`(\w+)`.*\|(.*)\|(.*)\|$", PAGES.with_suffix(".md").read_text("utf-8"), re.MULTILINE
    )
    return {
        name: (re.findall(r"[\w-]+", sets), [program for word, program in PROGRAMS.items() if word in others])
        for name, sets, others in rows
    }


def main() -> int:
    needs, parser = _needs(), argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", nargs="?", choices=needs, help="all of them, if left out")
    parser.add_argument("--quick", action="store_true", help="fewer cases, and the page is not written")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="which has the data sets under data/")
    arguments = parser.parse_args()
    if arguments.data:
        os.environ["STEADYPOSE_DATA"] = str(arguments.data.resolve())  # for its processes too
    from benchmarks.datasets import DATA

    failed = 0
    for name in [arguments.name] if arguments.name else needs:
        print(f"\n== {name}")
        sets, programs = needs[name]
        lacking = [str(DATA / it) for it in sets if not (DATA / it).is_dir()]
        if lacking := lacking + [f"the program {it}" for it in programs if not shutil.which(it)]:
            print(f"It needs {' and '.join(lacking)}: see docs/benchmarks.md", file=sys.stderr)
            failed += 1
            continue
        import_module(f"benchmarks.{name}").run(
            report := Report(limits=limits_of(name)), quick=arguments.quick
        )
        failed += report.failed
        if not arguments.quick:
            write_section(name, report)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
