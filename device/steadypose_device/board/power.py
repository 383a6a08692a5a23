"""A Jetson's power modes. Their numbers differ between modules, so they go by name here."""

import re
from pathlib import Path

from steadypose_common.errors import InputError
from steadypose_device.board import output_of, tree_property

NVPMODEL = Path("/usr/sbin/nvpmodel")
MODES = Path("/etc/nvpmodel.conf")
FASTEST = "max"
_NANO_OR_NX = b"p3767"
"""The part number of the Orin Nano and Orin NX modules."""


def modes() -> dict[str, str]:
    """Each one's number, by its name. None where there is no nvpmodel."""
    if not (NVPMODEL.exists() and MODES.exists()):
        return {}
    found = re.findall(
        r"^<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", MODES.read_text(errors="replace"), re.M
    )
    return {name: number for number, name in found}


def current_mode() -> str | None:
    found = re.search(r"Power Mode:\s*(\S+)", output_of(NVPMODEL, "-q"))
    return found[1] if found else None


def mode_named(wanted: str) -> str:
    """`FASTEST` is an uncapped mode if there is one, and else that with the most watts."""
    if wanted.lower() == FASTEST:
        return max(modes(), key=_speed)
    for name in modes():
        if wanted.upper() in (name.upper(), name.upper().removeprefix("MODE_")):
            return name
    raise InputError(f"this board has no power mode {wanted}: choose from {FASTEST}, {', '.join(modes())}")


def _speed(name: str) -> tuple[bool, bool, int]:
    watts = re.search(r"(\d+)W", name)
    return "MAXN" in name, "SUPER" in name, int(watts[1]) if watts else 0


def lacks_super_modes() -> bool:
    """They come only with the `-super` flash target."""
    return _NANO_OR_NX in tree_property("compatible") and not any("SUPER" in name for name in modes())


def set_mode(name: str, *, reboot: bool) -> bool:
    """Returns whether it is in force. If it needs a reboot, nvpmodel asks, and on a no does nothing."""
    said = output_of(NVPMODEL, "-m", modes()[name], answer="yes\n" if reboot else "no\n")
    if current_mode() == name:
        return True
    if "reboot" not in said.lower():
        raise InputError(f"nvpmodel did not set the power mode {name}: {' '.join(said.split())}")
    return False
