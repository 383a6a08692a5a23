"""An environment for each peer, so that none becomes a dependency."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from steadypose_common.cache import cached

PEERS = Path(__file__).parent / "peers"
RELEASE = "bbebfa1"
"""The commit of 0.1.0, which is the baseline where there is no peer."""
GLTF_VALIDATOR = "gltf-validator@2.0.0-dev.3.10"
_VALIDATE = """require('gltf-validator').validateBytes(new Uint8Array(fs.readFileSync(process.argv[1])))
.then(report => console.log(JSON.stringify(report.issues)))"""


def bare_package(requirement: str) -> Path:
    """A folder to import a package from, without its dependencies."""
    pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", requirement, "--target"]
    return cached(f"peers/{requirement}", lambda folder: subprocess.run([*pip, str(folder)], check=True))


def peer_python(package: str, needs: tuple[str, ...]) -> Path:
    """An interpreter that has `package`, and the few of its dependencies that it `needs`."""

    def install(folder: Path) -> None:
        print(f"Installing {package} for comparison", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", str(folder), "install", "-qq", "--no-compile"]
        subprocess.run([*pip, "--no-deps", package], check=True)
        subprocess.run([*pip, "--no-warn-conflicts", *needs], check=True)

    key = hashlib.sha256(repr((package, needs, sys.base_prefix)).encode()).hexdigest()[:12]
    return cached(f"peers/python-{key}", install) / "bin" / "python"


def run_peer(script: str, package: str, needs: tuple[str, ...], *arguments: object) -> str:
    """Run `peers/SCRIPT.py` with `peer_python`."""
    return output_of(peer_python(package, needs), "-I", PEERS / f"{script}.py", *arguments)


def run_ours(*arguments: object, cache: Path) -> str:
    return output_of(sys.executable, *arguments, settings={"STEADYPOSE_CACHE": str(cache)})


def run_before(*arguments: object, cache: Path | None = None) -> str:
    """Run Python with release 0.1.0 in place of this checkout."""
    return output_of(sys.executable, *arguments, settings=settings_before(cache))


def settings_before(cache: Path | None = None, commit: str = RELEASE) -> dict[str, str]:
    """The environment in which Python imports an earlier commit, by default with a cache of its own."""

    def unpack(folder: Path) -> None:
        folder.mkdir()
        output_of("git", "archive", "--output", folder / "all.tar", commit, folder=PEERS.parents[1])
        output_of("tar", "-xf", "all.tar", folder=folder)

    root = cached(f"peers/{commit}", unpack)
    path = os.pathsep.join(str(root / it) for it in ("host", "device", "models", "proto", "common"))
    return {"PYTHONPATH": path, "STEADYPOSE_CACHE": str(cache or root / "cache")}


def gltf_issues(path: Path) -> dict[str, Any]:
    """What Khronos's validator says of a file. It needs Node.js and npm."""
    folder = cached(
        f"peers/{GLTF_VALIDATOR}",
        lambda folder: output_of("npm", "install", "--ignore-scripts", "--prefix", folder, GLTF_VALIDATOR),
    )
    return json.loads(output_of("node", "-e", _VALIDATE, path.resolve(), folder=folder))


def output_of(*command: object, folder: Path | None = None, settings: dict[str, str] | None = None) -> str:
    words, environment = list(map(str, command)), os.environ | (settings or {})
    result = subprocess.run(words, capture_output=True, text=True, check=False, cwd=folder, env=environment)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout[-2000:]}\n{result.stderr}")
    return result.stdout
