"""The devices that a host runs on its own machine, one for each `--source`."""

import logging
import os
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

from steadypose.live.links import LinkManager
from steadypose.timing.sound import delays_of_videos
from steadypose_common.errors import BAD_INPUT_STATUS, InputError
from steadypose_common.processes import end_helpers, start_helper
from steadypose_device.capture.drivers import CameraSpec
from steadypose_device.capture.sources import open_video
from steadypose_device.settings import DeviceSettings

RESTART_S = 1.0
"""A device that has ended is started again after this time."""
MOST_SOURCES = 32

log = logging.getLogger(__name__)


class _DeviceProcess:
    def __init__(self, name: str, options: list[str]) -> None:
        self.name, self._options = name, options
        self.has_streamed, self.last_words = False, ""
        self.start()

    def start(self) -> None:
        self.process = start_helper("steadypose_device", "run", *self._options, stderr=PIPE)
        self.restart_at: float | None = None
        self.listener = threading.Thread(target=self._listen, args=(self.process,), daemon=True)
        self.listener.start()

    def _listen(self, process: "Popen[str]") -> None:
        with process.stderr or ExitStack():
            for line in filter(None, map(str.strip, process.stderr or ())):
                self.last_words = line.removeprefix("error: ")
                if "the host" not in line:  # The host reports its links and its calibration itself.
                    log.info("%s's device: %s", self.name, self.last_words)


class LocalDevices(ExitStack):
    """Leaving it ends the devices. They also end if the host is killed."""

    def __init__(self, sources: Mapping[str, str], config: Path | None, *, pictures: bool) -> None:
        """Raises `InputError` for what can be told before a device starts."""
        super().__init__()
        if len(sources) > MOST_SOURCES:
            raise InputError(f"a host runs at most {MOST_SOURCES} sources itself")
        if twice := [
            it for it in sources.values() if CameraSpec.fits(it) and [*sources.values()].count(it) > 1
        ]:
            raise InputError(f"{CameraSpec(twice[0]).label} is given as the source of two cameras")
        settings = DeviceSettings.load(config, {})
        settings.choice.files()  # The networks are fetched once, and not by each device.
        threads = settings.threads or max((os.cpu_count() or 1) // len(sources), 1)
        shared = [f"--threads={threads}", *[f"--config={config}"] * bool(config)]
        shared += ["--pictures"] * (pictures and "pictures" not in settings.model_fields_set)
        loops = _loops({name: Path(it) for name, it in sources.items() if not CameraSpec.fits(it)})
        self._options = {
            name: [f"--camera={name}", f"--source={it}", *shared, *loops.get(name, ())]
            for name, it in sources.items()
        }
        self._devices: list[_DeviceProcess] = []
        self.callback(lambda: end_helpers([it.process for it in self._devices]))

    def start(self, address: str) -> None:
        for name, options in self._options.items():
            self._devices.append(_DeviceProcess(name, [*options, f"--host={address}"]))

    def tend(self, hub: LinkManager) -> None:
        """Restart each device that has ended. Raises `InputError` if one refuses its settings from the
        start.
        """
        for device in self._devices:
            device.has_streamed |= device.name in hub.links
            if device.process.poll() is None or device.listener.is_alive():
                continue
            if device.process.returncode == BAD_INPUT_STATUS:
                if not device.has_streamed:
                    raise InputError(f"the device of {device.name} cannot start: {device.last_words}")
                hub.refuse(device.name, device.last_words)
            if device.restart_at is None:
                log.warning("The device of %s has ended, and is started again.", device.name)
                end_helpers([device.process])
                device.restart_at = time.perf_counter() + RESTART_S
            elif time.perf_counter() >= device.restart_at:
                device.start()


def _loops(videos: Mapping[str, Path]) -> dict[str, list[str]]:
    """By video, the options that play the part that all share. Their sound tells when each was started."""
    sources = {name: open_video(path) for name, path in videos.items()}
    delays = delays_of_videos(videos)
    skips = {name: delays.get(name, 0.0) - min([0.0, *delays.values()]) for name in videos}
    lengths = [(it.length or 0) / it.frame_rate - skips[name] for name, it in sources.items()]
    if min(lengths, default=1) <= 0:
        raise InputError("videos must overlap, and state their lengths as MP4 does, to be played as cameras")
    return {name: [f"--loop={min(lengths)}", f"--skip={skips[name]}"] for name in videos}
