"""The `Engine` interface on every back end, and what is particular to TensorRT."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from steadypose_device.inference import late_gpu
from steadypose_device.inference.backends import Backends
from steadypose_device.inference.engine import Unavailable
from steadypose_device.inference.onnx_runtime import OnnxRuntime
from steadypose_device.networks.choice import Choice
from steadypose_models.catalogue import ULTRALYTICS
from tests.device import graphs
from tests.device.conftest import HAS_TENSORRT
from tests.device.graphs import as_ours
from tests.device.stand_in import cuda


@pytest.fixture
def model(tmp_path):
    return as_ours(graphs.mean_colour(tmp_path / "mean.onnx"))


def flat(count):
    """Images whose colours all differ."""
    colours = np.arange(3 * count, dtype=np.uint8).reshape(count, 3)
    return colours, np.ascontiguousarray(np.broadcast_to(colours[:, None, None], (count, 8, 8, 3)))


@pytest.mark.parametrize("batch", ["N", 1, 2])
def test_any_number_of_images_comes_back_in_order_and_stays_as_it_came(backend, tmp_path, batch):
    engine = backend(as_ours(graphs.mean_colour(tmp_path / "mean.onnx", batch)))
    assert engine.size == (8, 8)
    results = {count: engine(flat(count)[1] + count)["colour"] for count in (1, 19, 4, 5, 2)}
    for count, result in results.items():
        assert result.dtype == np.float32
        assert result == pytest.approx(flat(count)[0] + count, abs=0.1)


def test_channel_order_and_scale_are_part_of_the_graph(backend, tmp_path):
    engine = backend(as_ours(graphs.mean_colour(tmp_path / "mean.onnx"), ULTRALYTICS))
    blue = np.zeros((1, 8, 8, 3), np.uint8) + np.uint8([255, 51, 0])
    assert engine(blue)["colour"][0] == pytest.approx([0, 0.2, 1], abs=1e-3)


def test_an_output_may_grow_and_shrink_with_the_picture(backend, tmp_path):
    engine = backend(as_ours(graphs.bright_places(tmp_path / "bright.onnx")))
    for count in (2, 0, 7, 1):
        image = np.zeros((1, 8, 8, 3), np.uint8)
        image[0, 5, :count, 1] = 9
        assert engine(image)["places"][0].tolist() == [[0, 1, 5, x] for x in range(count)]


def test_blazepose_finds_the_same_two_people(backend, images):
    ours, reference = Choice().estimator(backend), Choice().estimator(OnnxRuntime)
    for number, image in enumerate(images[:2]):
        people, expected = ours(image, number / 60), reference(image, number / 60)
        assert people.shape == expected.shape == (2, 21, 3)
        assert np.median(np.linalg.norm((people - expected)[..., :2], axis=-1)) < 2


def test_a_file_that_is_no_network_is_named(backend, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a network")
    with pytest.raises(Unavailable, match=r"notes\.onnx"):
        backend(tmp_path / "notes.onnx")


def use(model, wanted="tensorrt"):
    with Backends(wanted) as backends:
        assert backends(model)(flat(2)[1])["colour"] == pytest.approx(flat(2)[0], abs=0.1)
        return backends


def test_an_engine_is_built_once_and_in_half_precision(stand_in, trt, model):
    use(model)
    use(model)
    assert trt.builds == [True]


def test_another_model_gpu_or_tensorrt_gets_its_own_engine(stand_in, trt, model, tmp_path):
    use(model)
    stand_in.name = "Thor"
    use(model)
    use(as_ours(graphs.mean_colour(model, 2)))
    assert len(trt.builds) == 3
    trt.release("10.16.0")
    use(model)
    assert len(list(tmp_path.glob("engines/*.plan"))) == 4


@pytest.mark.parametrize("damage", [lambda plan: b"", lambda plan: plan[:-9], lambda plan: plan[:-1] + b"?"])
def test_a_damaged_engine_is_built_again_and_never_loaded(stand_in, trt, model, tmp_path, damage):
    use(model)
    (plan,) = tmp_path.glob("engines/*.plan")
    plan.write_bytes(damage(plan.read_bytes()))
    use(model)
    assert len(trt.builds) == 2


def test_an_engine_that_tensorrt_no_longer_takes_is_built_again(stand_in, trt, model, tmp_path):
    use(model)
    (old,) = tmp_path.glob("engines/*.plan")
    stand_in.name = "Thor"
    use(model)
    old.replace(*set(tmp_path.glob("engines/*.plan")) - {old})
    use(model)
    assert len(trt.builds) == 3


def test_buffers_are_allocated_once_and_batches_overlap(stand_in, model):
    with Backends("tensorrt") as backends:
        engine, allocated = backends(model), stand_in.allocations
        for count in (1, 13, 3):
            engine(flat(count)[1])
        assert (stand_in.allocations, stand_in.most_busy_streams) == (allocated, 2)


def test_tensorrt_comes_first_and_only_an_unnamed_back_end_gives_way(stand_in, model):
    assert use(model, "auto").name == "tensorrt"
    stand_in.present = False
    backends = use(model, "auto")
    assert backends.name in ("cuda", "cpu")
    assert "no CUDA-capable device" in backends.passed_over["tensorrt"]
    with pytest.raises(Unavailable, match="no CUDA-capable device"):
        use(model, "tensorrt")


@pytest.mark.skipif(HAS_TENSORRT, reason="needs a machine without a GPU")
@pytest.mark.parametrize(
    ("wanted", "cause"), [("tensorrt", "cannot be imported"), ("cuda", "onnxruntime-gpu")]
)
def test_a_named_back_end_that_is_not_installed_says_so(model, wanted, cause):
    with pytest.raises(Unavailable, match=cause):
        use(model, wanted)


def test_the_stand_in_catches_what_a_gpu_would_punish(stand_in, model):
    with Backends("tensorrt") as backends, ThreadPoolExecutor() as threads:
        engine, stream = backends(model), cuda.Stream()
        assert "context" in str(threads.submit(engine, flat(1)[1]).exception())
        with pytest.raises(cuda.Violation, match="pinned"):
            cuda.memcpy_htod_async(1, np.zeros(4), stream)
        cuda.memcpy_htod_async(cuda.mem_alloc(4), pinned := cuda.pagelocked_empty(4, np.uint8), stream)
        with pytest.raises(cuda.Violation, match="freed while in use"):
            stream.synchronize()
        cuda.memcpy_htod_async(small := cuda.mem_alloc(3), pinned, stream)
        with pytest.raises(cuda.Violation, match="beyond"):
            stream.synchronize()
        del small


def test_a_gpu_that_is_late_at_boot_is_noticed_when_it_comes(stand_in, model, monkeypatch, tmp_path):
    def fail():
        raise cuda.Error("no device")

    with Backends() as backends:
        backends(model)
        assert not backends.missed_gpu
    monkeypatch.setattr(cuda, "init", fail)
    with Backends() as backends:
        backends(model)
        assert (backends.name, backends.missed_gpu) == ("cpu", True)
    (tmp_path / "pycuda").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(late_gpu, "FIRST_PAUSE_S", 0.05)
    arrival = late_gpu.gpu_arrival()
    assert not arrival.wait(0.5)
    (tmp_path / "pycuda/driver.py").write_text("from unittest.mock import Mock\ninit = Device = Mock()")
    assert arrival.wait(30)
