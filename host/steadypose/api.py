"""`steadypose.process`: the command, as a function."""

from os import PathLike
from pathlib import Path

from typing_extensions import Unpack

from steadypose.kernels.blas import one_blas_thread
from steadypose.offline.keywords import Keywords, options_of
from steadypose.offline.process import process as process_take
from steadypose.offline.take_files import TakeFiles
from steadypose.outputs.loading import Results, load
from steadypose.runs.folder import staged


def process(
    take: str | PathLike[str],
    out: str | PathLike[str],
    *,
    calibration: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[Keywords],
) -> Results:
    """Turn a take into tracked 3D people, write the results into the folder `out`, and return them.

    The options are those of `steadypose process`, as keywords. Bad input raises `InputError`.
    """
    input_options, fusion = options_of(options, take := Path(take))
    files = TakeFiles(take, None if calibration is None else Path(calibration), input_options)
    with staged(Path(out), overwrite=overwrite, keep=[take, files.calibration]) as folder, one_blas_thread():
        process_take(files, folder, fusion)
    return load(out)
