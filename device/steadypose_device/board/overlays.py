"""The device-tree overlay without which a Jetson shows no CSI camera. NVIDIA's Jetson-IO enables it."""

import re
import shutil
from pathlib import Path

from steadypose_common.errors import InputError
from steadypose_device.board import output_of, tree_property

JETSON_IO = Path("/opt/nvidia/jetson-io/config-by-hardware.py")
BOOT = Path("/boot")
VIDEO_DEVICES = Path("/sys/class/video4linux")
_PYTHON = "/usr/bin/python3"


def sensors() -> list[str]:
    """The CSI sensors that the kernel has found, such as `imx219 9-0010`."""
    names = (path.read_text().strip() for path in sorted(VIDEO_DEVICES.glob("*/name")))
    return [name.removeprefix("vi-output, ") for name in names if name.startswith("vi-output")]


def enabled_overlay() -> str | None:
    """The CSI connector's, in the boot entry that is the default."""
    menu = BOOT / "extlinux/extlinux.conf"
    head, *entries = re.split(
        r"^\s*LABEL\s+", menu.read_text(errors="replace") if menu.exists() else "", flags=re.M
    )
    default = re.findall(r"^\s*DEFAULT\s+(\S+)", head, re.M)
    for entry in entries:
        if entry.split()[:1] == default and (
            found := re.search(r"^\s*MENU LABEL.*<CSI ([^>]+)>", entry, re.M)
        ):
            return found[1]
    return None


def enable(sensor: str) -> bool:
    """`sensor` is an overlay's name, or a sensor's, for that sensor on both connectors.

    Returns whether anything has changed, which then needs a reboot.
    """
    names = [sensor.casefold(), f"camera {sensor} dual".casefold(), f"camera {sensor}".casefold()]
    if (enabled_overlay() or "").casefold() in names:
        return False
    offered = _offered()
    name = next((name for wanted in names for name in offered if name.casefold() == wanted), None)
    if name is None:
        raise InputError(
            f"this board has no overlay for {sensor}: choose from {', '.join(offered) or 'none'}"
        )
    said = output_of(_PYTHON, JETSON_IO, "-n", f"{offered[name]}={name}")
    if enabled_overlay() != name:
        raise InputError(f"Jetson-IO did not enable {name}: {_last_line(said)}")
    return True


def _offered() -> dict[str, str]:
    """The number of each CSI overlay's header, by the overlay's name."""
    if not JETSON_IO.exists():
        raise InputError(f"{JETSON_IO} is missing: enable the camera its maker's way, and name no sensor")
    said = output_of(_PYTHON, JETSON_IO, "-l")
    if "No DTB found" in said and _supply_device_tree():
        said = output_of(_PYTHON, JETSON_IO, "-l")
    if not (headers := re.findall(r"^\s*Header (\d+)(.*?)(?=^\s*Header \d|\Z)", said, re.M | re.S)):
        raise InputError(f"Jetson-IO lists no headers: {_last_line(said)}")
    return {
        name.strip(): number
        for number, text in headers
        if "CSI" in text.partition("\n")[0]
        for name in re.findall(r"^\s*\d+\. (.+)$", text, re.M)
    }


def _supply_device_tree() -> bool:
    """Jetson-IO wants exactly one for this board in /boot/dtb, and some images have them only in /boot."""
    marks = [tree_property("compatible"), tree_property("model")]
    trees = [path for path in BOOT.glob("*.dtb") if all(mark and mark in path.read_bytes() for mark in marks)]
    if not trees:
        return False
    (BOOT / "dtb").mkdir(exist_ok=True)
    shutil.copy(max(trees, key=lambda path: ("-nv" in path.name, path.name)), BOOT / "dtb")
    return True


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
