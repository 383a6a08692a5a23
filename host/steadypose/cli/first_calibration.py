"""`steadypose calibrate`, `intrinsics` and `rig align`."""

from dataclasses import replace
from pathlib import Path

from steadypose.calibrate.boards import Board, solve_lens
from steadypose.calibrate.survey import check_size, survey
from steadypose.cli.summary import NOTABLE_DELAY_S
from steadypose.core.rig import Rig
from steadypose.formats import points
from steadypose.geometry.camera import rescaled
from steadypose.offline.folders import PICTURE_SUFFIXES, pictures_by_camera
from steadypose.offline.options import InputOptions
from steadypose.offline.self_calibration import self_calibrated, unposed_rig
from steadypose.offline.take_files import TakeFiles
from steadypose_common.errors import InputError
from steadypose_common.progress import progress_bars

LENS_PICTURES = 200
"""So many of a video's pictures are searched for a lens."""
BOARD_PICTURES = 10
"""So many are searched for a board that lies still."""


def calibrate(
    take: Path, intrinsics: Path | None, out: Path, input_options: InputOptions, *, new_frame: bool
) -> None:
    lenses = Rig.load(intrinsics, posed=False).renamed(input_options.names) if intrinsics else None
    earlier = None if new_frame else _surveyed(lenses, out)
    if earlier and (input_options.height or input_options.distance):
        raise InputError("the scale was set by `steadypose rig align`: add --new-frame to set it anew")
    if input_options.subject:
        raise InputError(
            "people have ids only in a run: give `process` that --height, and use its calibration.toml"
        )
    files = TakeFiles(take, None, input_options)
    timed, found, _ = self_calibrated(files, files.detect(unposed_rig(files, lenses)), lenses, earlier)
    # A recording's delays are its cameras' own. Clips' starts are those of one take.
    rig = (
        found.rig
        if files.is_recording
        else found.rig.holding(replace(it, delay=0.0) for it in found.rig.values())
    )
    rig.save(out)
    for name, camera in timed.items():
        if abs(camera.delay) > NOTABLE_DELAY_S and not files.is_recording:
            print(f"{name} started {abs(camera.delay):.3f} s {'early' if camera.delay > 0 else 'late'}.")
    if found.subject is not None and len(found.people) > 1:
        print("The height was taken for that of the person who moves most.")
    print(*found.camera_lines(), *found.report(), f"Saved {out}", sep="\n")


def _surveyed(lenses: Rig | None, out: Path) -> Rig | None:
    """The calibration whose frame is to be kept: the one that is read, or else the one that is replaced."""
    if lenses and lenses.surveyed:
        return lenses
    try:
        return replaced if (replaced := Rig.load(out)).surveyed else None
    except InputError:
        return None


def intrinsics(take: Path, board: Board, out: Path, *, fisheye: bool) -> None:
    from steadypose.offline.videos import some_pictures

    lenses, sources = [], pictures_by_camera(take)
    if take.is_dir() and all(it.suffix.lower() in PICTURE_SUFFIXES for it in sources.values()):
        sources = {take.resolve().name: take}  # one camera's pictures, since one picture never gives a lens
    with progress_bars() as progress:
        for name, path in sources.items():
            pictures = progress.track(some_pictures(path, LENS_PICTURES), LENS_PICTURES, description=name)
            try:
                lenses.append(solve_lens(name, board, pictures, fisheye=fisheye))
            except InputError as error:
                raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    Rig(lens.camera for lens in lenses).save(out)
    for camera, views, error_px, coverage in lenses:
        print(
            f"{camera.name}: focal length {camera.matrix[0, 0]:.1f} px, error {error_px:.2f} px, "
            f"from {views} views that cover {coverage:.0%} of the picture"
        )
    print(f"Saved {out}")


def align(calibration: Path, source: Path, board: Board | None, out: Path, *, keep_scale: bool) -> None:
    rig = Rig.load(calibration)
    marks, in_metres = (_board_marks(rig, source, board), True) if board else points.read(source)
    try:
        change, count, error_m = survey(rig, marks, keep_scale=keep_scale)
        check_size(rig, change, in_metres=in_metres)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    scale_from = (
        rig.scale_from if keep_scale else f"{count} surveyed points, which fit to {1000 * error_m:.1f} mm"
    )
    Rig(rig.moved(change).values(), surveyed=True, scale_from=scale_from).save(out)
    print(f"{count} points fit to {1000 * error_m:.1f} mm. The scale is {change.scale:.4f} of the old.")
    print(f"Saved {out}")


def _board_marks(rig: Rig, folder: Path, board: Board) -> list[points.Mark]:
    from steadypose.offline.videos import some_pictures

    if not board.charuco:
        raise InputError(
            "a chessboard looks the same from both ends: use a ChArUco board, or surveyed points"
        )
    marks = []
    for name, path in pictures_by_camera(folder).items():
        for image in some_pictures(path, BOARD_PICTURES):
            if corners := board.find(image):
                pixels = rescaled(
                    corners.pixels, rig.camera(name).scale_from((image.shape[1], image.shape[0]))
                )
                pairs = zip(corners.points.round(9).tolist(), pixels.tolist(), strict=True)
                marks += [points.Mark(tuple(point), name, tuple(pixel)) for point, pixel in pairs]
                break
    return marks
