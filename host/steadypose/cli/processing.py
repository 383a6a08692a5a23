"""`steadypose process`."""

import sys
from pathlib import Path

from steadypose.cli.compiling import compiling_ahead
from steadypose.cli.summary import print_summary
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.process import process
from steadypose.offline.take_files import TakeFiles
from steadypose.runs.folder import staged
from steadypose_common.errors import InputError


def process_takes(
    takes: list[Path],
    calibration: Path | None,
    out: Path,
    input_options: InputOptions,
    fusion: FusionOptions,
    cluster: str | None,
    *,
    overwrite: bool,
) -> None:
    if len(takes) == 1 and not cluster:
        with staged(out, overwrite=overwrite, keep=[*takes, calibration]) as folder, compiling_ahead():
            summary = process(TakeFiles(takes[0], calibration, input_options), folder, fusion)
        print_summary(summary, out, shapes=fusion.extras.shape, advise=True)
        return
    from steadypose.offline.batch import jobs_for, run_all
    from steadypose.offline.pools import Pool

    jobs, failed = jobs_for(takes, calibration, out, input_options, fusion, overwrite=overwrite), 0
    with compiling_ahead(), Pool(cluster) as pool:
        for job, outcome in run_all(jobs, pool):
            if isinstance(outcome, Exception):
                failed += 1
                print(f"{job.files.path} failed: {str(outcome) or type(outcome).__name__}", file=sys.stderr)
            elif outcome:
                print_summary(outcome, job.out, shapes=fusion.extras.shape)
            else:
                print(f"{job.out} was done before, and is kept. --overwrite does it again.")
            sys.stdout.flush()
    if failed:
        raise InputError(f"{failed} of {len(jobs)} takes failed")
