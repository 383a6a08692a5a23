"""Exits 1 unless `pip install .` takes wheels alone on each system that the README lists."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import tomli
from packaging.specifiers import SpecifierSet

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
ALLOWED = SpecifierSet(tomli.loads(PROJECT.read_text())["project"]["requires-python"])
PYTHONS = list(ALLOWED.filter(f"3.{it}" for it in range(8, 30)))
SYSTEMS = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-apple-darwin", "aarch64-manylinux_2_35"]
REFUSED = {("x86_64-apple-darwin", "3.14")}
"""ONNX Runtime has neither a wheel nor a source package for these, so pip stops before it compiles."""


def faults(system: str, python: str) -> list[str]:
    """pip takes the newest release that we allow, with or without a wheel, and so does this."""
    options = "--extra", "viewer", "--python-platform", system, "--python-version", python
    words = sys.executable, "-m", "uv", "pip", "compile", str(PROJECT), *options, "--format", "pylock.toml"
    settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    result = subprocess.run(words, capture_output=True, text=True, env=settings, check=False)
    if (system, python) in REFUSED:
        return [] if "onnxruntime" in result.stderr and result.returncode else ["it is no longer refused"]
    if result.returncode:
        return [result.stderr]
    packages = tomli.loads(result.stdout)["packages"]
    return [f"{it['name']} {it['version']} has no wheel" for it in packages if not it.get("wheels")]


if __name__ == "__main__":
    found = [f"{case}: {it}" for case in itertools.product(SYSTEMS, PYTHONS) for it in faults(*case)]
    print(*found or [f"Python {', '.join(PYTHONS)} install from wheels on {len(SYSTEMS)} systems."], sep="\n")
    sys.exit(bool(found))
