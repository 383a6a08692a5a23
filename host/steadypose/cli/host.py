"""`steadypose host`."""

import asyncio
import gc
import logging
import signal
import time
from contextlib import ExitStack
from copy import copy
from dataclasses import fields
from pathlib import Path

from steadypose.calibrate.from_people import Yardstick
from steadypose.cli.host_settings import HostSettings
from steadypose.cli.summary import print_summary
from steadypose.core.axes import stated_axes
from steadypose.core.rig import Rig
from steadypose.core.scene import Event
from steadypose.fuser import Fuser
from steadypose.fusion.tuning import DELAY_TOLERANCE_S
from steadypose.live.housekeeping import housekeeping
from steadypose.live.hub import Hub
from steadypose.live.placement import Placed, Placement
from steadypose.live.run import Run
from steadypose.live.server import Listening
from steadypose.live.service import HostService
from steadypose.live.uncalibrated import Uncalibrated
from steadypose.live.worker import Worker
from steadypose.runs.disk import HostDisk
from steadypose.runs.folder import CALIBRATION, fresh_folder
from steadypose.runs.recorder import Recorder
from steadypose.runs.repair_history import RepairHistory
from steadypose.runs.retention import Retention
from steadypose.stages.extras import Extras, Stage
from steadypose.stages.zones import Zones
from steadypose.timing.intake import SKELETON
from steadypose_common.errors import InputError
from steadypose_common.systemd import Service
from steadypose_proto.channels import check_address

__all__ = ["HostSettings", "run_host"]

POLL_S = 0.1
"""This is the time between looks at the job that places cameras."""
RUNS = Path("steadypose-runs")

log = logging.getLogger(__name__)


def run_host(settings: HostSettings) -> None:
    if settings.height and settings.distance:
        raise InputError("give either --height or --distance, since each sets the scale")
    if settings.metrics:
        check_address(
            settings.metrics, secure=False, remedy="metrics have no authentication, so scrape them here"
        )
    if settings.sources and settings.keys:
        raise InputError("--source is for a host without --keys: start each device with its own credential")
    out = settings.out or (RUNS if settings.sources else settings.needed("out"))
    asyncio.run(_serve(settings, out, Service()))


async def _serve(settings: HostSettings, out: Path, system: Service) -> None:
    repairs, loop = _repair_history(settings, out), asyncio.get_running_loop()
    zones, port = Zones(settings.zones), Listening(settings.listen, settings.keys)
    with ExitStack() as cleanup:
        devices = None
        if settings.sources:
            from steadypose.cli.local_devices import LocalDevices

            devices = LocalDevices(settings.sources, settings.device_config, pictures=settings.view)
        host = _Host(settings, out, repairs, zones, port.address, cleanup)
        async with port.serving(host.hub, system.progress) as service:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(service.failure.cancel))
            news = f"Listening on {port.address}, writing to {host.folder}"
            if settings.metrics:
                from steadypose.live.metrics import serving_metrics

                metrics = serving_metrics(
                    settings.metrics,
                    lambda: asyncio.run_coroutine_threadsafe(service.status(), loop).result(2),
                )
                news += f"\nMetrics are at http://{cleanup.enter_context(metrics)}/metrics"
            gc.freeze()  # or a full collection would hold up a frame
            print(news, flush=True)
            system.ready(f"listening on {port.address}")
            if devices:
                cleanup.enter_context(devices).start(port.address)
            while not (await asyncio.wait([service.failure], timeout=POLL_S))[0]:
                host.tend(service)
                if devices:
                    devices.tend(host.hub)
    if not service.failure.cancelled():
        service.failure.result()


def _repair_history(settings: HostSettings, out: Path) -> RepairHistory | None:
    """The history of the user's calibration, or else of the one that an earlier start made."""
    if not (settings.calibration or (out / CALIBRATION).exists()):
        return None
    calibration = settings.calibration or out / CALIBRATION
    if settings.height or settings.distance:
        log.info("The scale is that of %s. --height and --distance only serve to make one", calibration)
    rig, unit, up = Rig.load(calibration).renamed(settings.map), settings.unit, settings.up
    if not settings.calibration:
        unit, up = "m", "z"
    return RepairHistory(out, stated_axes(rig, calibration, unit, up).applied(rig))


def _any_rig() -> Rig:
    """Without a calibration, it serves to compile the kernels and to check the settings."""
    from steadypose.simulation import ring_rig  # SciPy would slow every other start

    return ring_rig()


class _Host:
    """Makes the hub, and another each time that cameras have been placed."""

    def __init__(
        self,
        settings: HostSettings,
        out: Path,
        repairs: RepairHistory | None,
        zones: Zones,
        address: str,
        cleanup: ExitStack,
    ) -> None:
        self._settings, self._out, self._repairs, self._window = settings, out, repairs, None
        self._zones, self._address, self._was_slow = zones, address, False
        if settings.view:
            from steadypose.outputs.viewer.window import Window

            window = Window(
                settings.view_address, repairs.rig if repairs else None, settings.view_certificate, out
            )
            self._window = cleanup.enter_context(window)
        self._worker = cleanup.enter_context(Worker(urgent=not repairs))
        self.disk = HostDisk(out, settings.budget_gb, settings.reserve_gb)
        self._retention = Retention(out, settings.keep_days, settings.keep_gb)
        fuser, stages = self._fusion(self._rig(repairs) if repairs else _any_rig())
        self._worker.wait_until_ready()
        self._new_folder()
        self.hub: Hub | Uncalibrated
        if repairs:
            if not settings.trust_calibration and (mended := {it["camera"] for it in repairs.standing()}):
                log.info("Using the repairs of %s from %s", ", ".join(sorted(mended)), repairs.path)
            self._fuse(repairs, fuser, stages)
        else:
            log.info("There is no calibration, so the host makes one once people have walked through")
            yardstick = Yardstick(settings.height, settings.distance)
            self._placement = Placement(self._worker.submit, yardstick=yardstick)
            self._use(Uncalibrated(self._recorder, self._placement, zones))
        cleanup.callback(self._close)
        if settings.record:
            self._recorder.start_continuous()
        cleanup.enter_context(housekeeping(self.disk, self._retention, lambda: self._recorder))

    def tend(self, service: HostService) -> None:
        if not self._was_slow and (slowness := self.hub.slowness()):
            self._was_slow = True
            log.warning("%s", slowness)
        if not (placed := self._placement.poll()):
            return
        repairs = self._repairs = self._saved(placed)
        fuser, stages = self._fusion(self._rig(repairs))
        if isinstance(self.hub, Hub):  # a run's folder has one rig, so the larger one gets its own
            earlier = copy(self._recorder)
            self._close()
            fuser.recall(self.hub.run.fuser.memory())
            self._new_folder()
            self._fuse(repairs, fuser, stages)
            self._recorder.go_on_from(earlier)
        else:
            self._fuse(repairs, fuser, stages)
        service.serve(self.hub)
        names = ", ".join(camera.name for camera in placed.cameras)
        for line in (f"Placed {names} from the people. Results go to {self.folder}", *placed.report):
            log.info("%s", line)

    def _saved(self, placed: Placed) -> RepairHistory:
        if repairs := self._repairs:
            repairs.add(placed.cameras)
        else:
            rig, path = Rig(placed.cameras, scale_from=placed.scale_from), self._out / CALIBRATION
            if not path.exists() and self.disk.attempt(lambda: rig.save(path)):
                rig = Rig.load(path)  # as later starts will have it
            else:
                log.error("the calibration is in use, but could not be saved as %s", path)
            repairs = RepairHistory(self._out, rig)
        late = [camera for camera in placed.cameras if abs(camera.delay) > 2 * DELAY_TOLERANCE_S]
        repairs.keep([Event(0.0, it.name, "delayed", {}) for it in late], repairs.rig.with_cameras(late))
        return repairs

    def _rig(self, repairs: RepairHistory) -> Rig:
        return repairs.calibration if self._settings.trust_calibration else repairs.rig

    def _fusion(self, rig: Rig) -> tuple[Fuser, list[Stage]]:
        settings = self._settings
        fuser = Fuser(
            rig,
            SKELETON,
            repair=settings.repair,
            trust_calibration=settings.trust_calibration,
            motion=settings.motion,
            solver=self._worker,
        )
        extras = Extras(**{field.name: getattr(settings, field.name) for field in fields(Extras)})
        return fuser, extras.stages(rig, lambda: not self._worker.in_step)

    def _new_folder(self) -> None:
        self.folder = fresh_folder(self._out / time.strftime("run-%Y%m%d-%H%M%S"))
        about = {"zones": {name: corners.tolist() for name, corners in self._zones.outlines.items()}}
        self._recorder = Recorder(self.folder, self.disk, about=about, retention=self._retention)

    def _fuse(self, repairs: RepairHistory, fuser: Fuser, stages: list[Stage]) -> None:
        self._worker.give_way()
        self._recorder.calibrate(repairs.calibration)
        poses = not self._settings.record if self._settings.poses is None else self._settings.poses
        run = Run(fuser, self.folder, repairs, self._recorder, stages, poses=poses)
        wary = self._settings.calibration is not None
        self._placement = Placement(self._worker.submit, lambda: fuser.rig_state, wary=wary)
        self._use(
            Hub(
                run,
                worker=self._worker,
                feedback=self._settings.feedback,
                placement=self._placement,
                zones=self._zones,
            )
        )

    def _use(self, hub: Hub | Uncalibrated) -> None:
        self.hub = hub
        if self._window:
            from steadypose.outputs.viewer.live import follow

            secure = " --credential NAME.pem" * bool(self._settings.keys)
            follow(hub, self._window, joining=f"--host {self._address}{secure}")

    def _close(self) -> None:
        if isinstance(self.hub, Hub):
            self._recorder.about["run_id"] = self.hub.run_id
            if self._was_slow:
                self._recorder.about["slow_devices"] = True
            print_summary(self.hub.run.close(), self.folder, shapes=self._settings.shape)
        else:
            self._recorder.stop()
            print(f"Received {self.hub.frames} frames. Recordings are in {self.folder}")
