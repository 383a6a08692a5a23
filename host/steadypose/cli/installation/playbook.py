"""Builds the bundles that a rig's machines need, runs the playbook on them, and waits for their streams."""

import getpass
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import grpc
import yaml

from steadypose.cli.installation.access import Machine, reach_board, reach_pc
from steadypose.cli.installation.rig_file import RigSetup, Table
from steadypose.cli.status import print_status
from steadypose_common.errors import InputError
from steadypose_proto.channels import Credential, open_channel
from steadypose_proto.transport import DEFAULT_ADDRESS
from steadypose_proto.v1 import steadypose_pb2 as pb
from steadypose_proto.v1.steadypose_pb2_grpc import HostStub

STREAMING_S = 120.0
"""The cameras have this long to connect. Their engines are built by then, so each only has to load them and
open.
"""
POLL_S = 0.5
OLDEST_PYTHON = (3, 10)
JETPACK_7_PYTHON = (3, 12)
_PLAYBOOK = Path("deploy/ansible/rig.yml")


class _Verbatim(str):
    """Users' text, in which Ansible must see no template."""


class _InventoryDumper(yaml.SafeDumper):
    pass


_InventoryDumper.add_representer(
    _Verbatim, lambda dumper, text: dumper.represent_scalar("!unsafe", text, '"')
)


def _verbatim(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _verbatim(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, Path):
        return _Verbatim(value.absolute())
    return _Verbatim(value) if isinstance(value, str) else value


def install_rig(file: Path, clone: Path | None, options: Table) -> bool:
    """Returns whether every camera streams. `options` are the playbook's variables, without their prefix."""
    rig, credential, clone = RigSetup.load(file), file.absolute().with_suffix(".pem"), _source(clone)
    if credential.exists():
        Credential.load(credential)  # another file of that name is not to be taken for it, or replaced
    if not find_spec("ansible"):
        raise InputError('this needs Ansible: in the clone, run pip install ".[rig]"')
    for folder in (value for value in options.values() if isinstance(value, Path)):
        folder.mkdir(parents=True, exist_ok=True)
    inventory, passwords = _inventory(rig, clone, credential)
    inventory["all"] = {"vars": _verbatim({f"steadypose_{name}": value for name, value in options.items()})}
    environment = {"ANSIBLE_CONFIG": str((clone / _PLAYBOOK).with_name("ansible.cfg")), "LC_ALL": "C.UTF-8"}
    with tempfile.TemporaryDirectory() as scratch:
        (written := Path(scratch, "inventory.yml")).write_text(yaml.dump(inventory, Dumper=_InventoryDumper))
        ansible = [sys.executable, "-Wignore", "-m", "ansible"]  # its own deprecations are not the user's
        playbook = [*ansible, "playbook", "-i", str(written), str(clone / _PLAYBOOK)]
        sys.stdout.flush()
        if subprocess.call(playbook, env=os.environ | environment | passwords, stdin=subprocess.DEVNULL):
            print("The rig is not whole yet: mend what failed above, and run this again.", file=sys.stderr)
            return False
    silent = _silent_cameras(set(rig.cameras), credential)
    print_status(DEFAULT_ADDRESS, credential)
    for name in silent:
        print(
            f"{name} does not stream: on its board, see journalctl -u steadypose-device@{name}",
            file=sys.stderr,
        )
    print(f"Your programs, and steadypose status, take --credential {credential}")
    return not silent


def _source(clone: Path | None) -> Path:
    """pip notes the folder that it installed from."""
    origin = json.loads(metadata.distribution("steadypose").read_text("direct_url.json") or "{}")
    for folder in [clone] if clone else [Path(unquote(urlparse(origin.get("url", "")).path)), Path()]:
        if (folder / _PLAYBOOK).is_file():
            return folder.absolute()
    raise InputError(f"{clone or 'this folder'} is no clone of steadypose: give one as --clone")


def _inventory(rig: RigSetup, clone: Path, credential: Path) -> tuple[Table, dict[str, str]]:
    """The inventory, and the environment that holds its passwords, which go into no file and no command
    line.
    """
    known: list[str] = []
    boards, pc = {login: reach_board(login, known) for login in rig.boards}, reach_pc()
    passwords: dict[str, str] = {}

    @cache
    def bundle(target: str, processor: str, python: str) -> Path:
        print(f"Preparing the bundle for {target}", flush=True)
        options = [f"--machine={processor}", f"--python={python}", f"--out={clone / 'dist'}"]
        options += [f"--network={network}" for network in rig.networks if target != "host"]
        builder = [sys.executable, str(clone / "deploy/bundle.py"), target, *options]
        if (built := subprocess.run(builder, stdout=subprocess.PIPE, text=True, check=False)).returncode:
            raise InputError(f"the bundle for {target} was not built")
        return Path(built.stdout.strip())

    def entry(whose: object, machine: Machine, variables: Table) -> Table:
        if (python := tuple(map(int, machine.python.split(".")))) < OLDEST_PYTHON:
            raise InputError(f"{whose} has Python {machine.python}: it needs Ubuntu 22.04, or JetPack 6.1")
        target = "host" if machine is pc else "jetpack7" if python >= JETPACK_7_PYTHON else "jetpack6"
        variables = _verbatim(variables | {"steadypose_bundle": bundle(target, *machine[:2])})
        if machine.password is not None:
            passwords[name := f"STEADYPOSE_SUDO_{len(passwords)}"] = machine.password
            variables["ansible_become_password"] = f"{{{{ lookup('ansible.builtin.env', '{name}') }}}}"
        return variables

    user = getpass.getuser()
    host = {
        "ansible_connection": "local",
        "steadypose_subnet": sorted({board.address for board in boards.values()}),
        "steadypose_host_settings": rig.host,
        "steadypose_files": rig.host_files,
        "steadypose_subscriber": {
            "name": f"{user}@{socket.gethostname()}",
            "file": credential,
            "owner": user,
        },
    }
    entries = {}
    for login, board in rig.boards.items():
        variables = {
            "ansible_host": login.address,
            "ansible_user": login.user,
            "ansible_port": login.port and int(login.port),
            "steadypose_host_address": boards[login].pc_address,
            "steadypose_cameras": board.cameras,
            "steadypose_files": board.files,
        } | {f"steadypose_{key}": value for key, value in board.hardware.items()}
        entries["+".join(board.cameras) + "_board"] = entry(login, boards[login], variables)
    groups = {"hosts_of_rig": {"hosts": {"pc": entry("this PC", pc, host)}}, "boards": {"hosts": entries}}
    return groups, passwords


def _silent_cameras(names: set[str], credential: Path) -> list[str]:
    deadline, streaming = time.perf_counter() + STREAMING_S, set[str]()
    with open_channel(DEFAULT_ADDRESS, Credential.load(credential)) as channel:
        while (
            silent := [it for it in names if it.casefold() not in streaming]
        ) and time.perf_counter() < deadline:
            time.sleep(POLL_S)
            with suppress(grpc.RpcError):
                cameras = HostStub(channel).Status(pb.StatusRequest(), timeout=STREAMING_S).cameras
                streaming = {it.name.casefold() for it in cameras if it.connected and it.frame_rate}
    return sorted(silent)
