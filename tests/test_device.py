import sys
import types
from importlib.machinery import ModuleSpec

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes
from scipy import ndimage

from organotrack.detect.blobs import BlobDetector, estimate_blobs
from organotrack.device import select
from organotrack.device.base import Device
from organotrack.device.cpu import CPU
from organotrack.device.select import choose_device
from organotrack.errors import UserError
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid

SCIPY = Device("cuda", np, ndimage)
"""Runs the GPU's code on the libraries that CuPy imitates."""


@pytest.fixture
def gpu_is(monkeypatch):
    def install(open_gpu):
        module = types.ModuleType("cupy")
        module.__spec__ = ModuleSpec("cupy", None)
        monkeypatch.setitem(sys.modules, "cupy", module)
        monkeypatch.setattr(select, "_open_gpu", open_gpu)

    return install


@given(array_shapes(min_dims=3, max_dims=3, max_side=12))
def test_opencv_agrees_with_scipy(shape):
    image = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    before = image.copy()
    for name, arguments in {
        "smooth": [(0.8, 0, 2.5)],
        "curvature": [(0.5, 1.0, 2.0)],
        "maximum": [(1, 0, 7)],
        "minimum": [(2, 3, 1)],
        "despike": [],
        "shrink": [2, 3],
        "enlarge": [3, 4],
        "resize": [5, 7],
        "stencil": [np.arange(15, dtype=np.float32).reshape(3, 5) / 100],
    }.items():
        found, expected = (getattr(device, name)(image, *arguments) for device in (CPU, SCIPY))
        assert found.dtype == expected.dtype == np.float32
        np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=name)
    np.testing.assert_array_equal(image, before)


def test_without_cupy_auto_is_silently_the_cpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert (choose_device("auto").name, choose_device("auto").note) == ("cpu", "")
    with pytest.raises(UserError, match="not installed"):
        choose_device("cuda")


def test_a_working_gpu_is_taken_unless_the_cpu_is_asked_for(gpu_is):
    gpu_is(lambda: SCIPY)
    assert [choose_device(name).name for name in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]


def no_driver():
    raise RuntimeError("\n=====\nCUDA driver version is insufficient.\nmore")


class Miscounting(Device):
    def smooth(self, image, sigma_px):
        return super().smooth(image, sigma_px) * 1.01


@pytest.mark.parametrize(
    ("open_gpu", "reason"),
    [
        (no_driver, "driver version is insufficient"),
        (lambda: Miscounting("cuda", np, ndimage), "'smooth' differs"),
    ],
)
def test_a_faulty_gpu_is_explained(gpu_is, open_gpu, reason):
    gpu_is(open_gpu)
    device = choose_device("auto")
    assert device.name == "cpu"
    assert reason in device.note
    assert not CPU.note
    with pytest.raises(UserError, match=reason):
        choose_device("cuda")


def test_an_unknown_device_is_refused():
    with pytest.raises(UserError, match="auto, cpu or cuda"):
        choose_device("gpu")


@pytest.fixture(params=["scipy", "cuda"])
def other_device(request):
    if request.param == "scipy":
        return SCIPY
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("no CUDA device")
    return choose_device("cuda")


@pytest.mark.parametrize("scene", ["dish", "organoid"])
def test_devices_find_the_same_nuclei(other_device, scene):
    if scene == "dish":
        simulation = simulate_dish(Dish(cells=60, frames=1))
    else:
        simulation = simulate_organoid(Organoid(cells=20, frames=1, z_step_um=0.45, pixel_um=0.45))
    image, spacing = simulation.movie.frame(0).astype(np.float32), simulation.calibration.spacing
    image[0, 5, 5] = np.nan
    parameters = estimate_blobs([image], spacing)
    assert estimate_blobs([image], spacing, device=other_device).across_px == pytest.approx(
        parameters.across_px, rel=0.02
    )
    found, expected = (BlobDetector(parameters, device).detect(image) for device in (other_device, CPU))
    assert isinstance(found.labels, np.ndarray)
    assert len(expected.spots["label"]) >= 18
    assert np.mean(found.labels != expected.labels) < 1e-3
    for name, column in expected.spots.items():
        np.testing.assert_allclose(found.spots[name], column, rtol=0.02, atol=0.1, err_msg=name)
