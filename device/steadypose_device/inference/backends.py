"""The choice of what runs the networks."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Literal

from steadypose_device.inference.engine import Backend, Engine, Unavailable, Verification
from steadypose_device.inference.onnx_runtime import OnnxRuntime

BackendName = Literal["auto", "tensorrt", "tensorrt-fp32", "cuda", "cpu"]


class Backends(ExitStack):
    """A `Backend` that is the one named, or with `auto` the best that works. Leaving it frees the GPU."""

    def __init__(self, wanted: BackendName = "auto", threads: int = 0) -> None:
        super().__init__()
        self._used: list[str] = []
        choices: dict[str, Backend] = {
            "tensorrt": self._tensorrt,
            "cuda": partial(OnnxRuntime, threads=threads, cuda=True),
            "cpu": partial(OnnxRuntime, threads=threads),
        }
        named = choices | {"tensorrt-fp32": partial(self._tensorrt, half=False)}
        self._choices: dict[str, Backend] = choices if wanted == "auto" else {wanted: named[wanted]}
        self.passed_over: dict[str, str] = {}
        """The better back ends that did not work, and why."""
        self.missed_gpu = False
        """Whether TensorRT is installed, and CUDA did not start."""
        self.verifications: dict[Path, Verification] = {}
        """These are the checks of the networks that are on TensorRT."""

    @property
    def name(self) -> str:
        """The names of the back ends in use."""
        return "+".join(dict.fromkeys(self._used))

    def __call__(self, model: Path) -> Engine:
        *better, last = self._choices
        for name in better:
            try:
                return self._load(name, model)
            except Unavailable as error:
                self.passed_over[name] = str(error)
        return self._load(last, model)

    def _load(self, name: str, model: Path) -> Engine:
        engine = self._choices[name](model)
        in_fp32 = model in self.verifications and self.verifications[model].precision == "FP32"
        self._used.append("tensorrt-fp32" if in_fp32 else name)
        return engine

    def _tensorrt(self, model: Path, *, half: bool = True) -> Engine:
        try:
            from steadypose_device.inference.tensorrt_cache import load_engine
            from steadypose_device.inference.tensorrt_engine import current_gpu
        except ImportError as error:
            raise Unavailable(f"TensorRT with pycuda cannot be imported: {error}") from None
        self.missed_gpu = True
        gpu = self.enter_context(current_gpu())
        self.missed_gpu = False
        engine, self.verifications[model] = load_engine(model, gpu, ("FP16", "FP32") if half else ("FP32",))
        return self.enter_context(engine)
