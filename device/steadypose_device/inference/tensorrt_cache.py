"""TensorRT engines, built on the board, checked against the CPU, and only then cached."""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import tensorrt as trt

from steadypose_common.cache import cached
from steadypose_device.inference.engine import Unavailable, Verification
from steadypose_device.inference.tensorrt_engine import TensorRT
from steadypose_device.inference.tensorrt_plans import MAX_BATCH, Precision, build_plan

MAX_DEVIATION_PX = 1.0
"""This is in the network's input. FP16's rounding alone gives less than half that, and a network's own error
more.
"""
FORMAT = 3
"""Raise it whenever an entry's layout, or the way to build or check one, changes."""

log = logging.getLogger(__name__)


def load_engine(model: Path, gpu: str, precisions: Sequence[Precision]) -> tuple[TensorRT, Verification]:
    """The engine, in the first of the `precisions` that builds and agrees with the CPU.

    An entry that is damaged, or that TensorRT will not take, is built again.
    """
    recipe = repr((gpu, trt.__version__, MAX_BATCH, precisions, FORMAT))
    key = hashlib.sha256(model.read_bytes() + recipe.encode()).hexdigest()

    def build(path: Path) -> None:
        plan, verification = _verified_plan(model, precisions)
        path.write_bytes(json.dumps(verification).encode() + b"\n" + plan)

    for _ in range(2):
        path = cached(f"engines/{model.stem}-{key[:16]}.plan", build)
        header, _, plan = path.read_bytes().partition(b"\n")
        with suppress(Unavailable):
            return TensorRT(plan), Verification(*json.loads(header))
        path.unlink(missing_ok=True)
    raise Unavailable(f"TensorRT cannot load the engine that it built for {model}")


def _verified_plan(model: Path, precisions: Sequence[Precision]) -> tuple[bytes, Verification]:
    from steadypose_device.inference.agreement import deviation_px  # slow to import, and needed once

    faults: list[str] = []
    for precision in precisions:
        log.info("Building a TensorRT engine in %s for %s, which takes minutes", precision, model.name)
        try:
            with TensorRT(plan := build_plan(model, precision)) as engine:
                off_px = deviation_px(engine, model)
            if off_px <= MAX_DEVIATION_PX:
                return plan, Verification(precision, off_px, "; ".join(faults))
            how = "gives no usable output" if math.isinf(off_px) else f"is {off_px:.1f} px from the CPU"
            faults.append(f"{model.name} in {precision} {how}")
        except (Unavailable, RuntimeError) as error:
            faults.append(str(error))
        log.warning("%s", faults[-1])
    raise Unavailable("; ".join(dict.fromkeys(faults)))
