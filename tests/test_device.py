import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes
from scipy import ndimage

from organotrack.device.base import Device
from organotrack.device.comparing import disagreement
from organotrack.device.cpu import CPU
from organotrack.device.select import choose_device, why_the_cpu
from organotrack.errors import UserError
from organotrack.pipeline.doctor import gpu_report
from tests.strict_cuda import mock_cuda as mock_cuda

SCIPY = Device("cuda", np, ndimage)
"""Runs the GPU's code on the libraries that CuPy imitates."""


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


def test_opencv_labels_and_spreads_as_scipy_does():
    assert disagreement(SCIPY) is None


@pytest.mark.parametrize("driver", [None, "nvidia-smi"])
def test_without_cupy_auto_is_the_cpu_and_says_so_beside_a_driver(mock_cuda, monkeypatch, driver):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr("shutil.which", lambda name: driver)
    assert choose_device("auto").name == "cpu"
    assert choose_device("auto").note == (why_the_cpu() if driver else "")
    assert "CuPy is not installed" in why_the_cpu()
    with pytest.raises(UserError, match="not installed"):
        choose_device("cuda")


def test_a_working_gpu_is_tried_once_and_taken_unless_the_cpu_is_asked_for(mock_cuda):
    mock_cuda()
    assert [choose_device(name).name for name in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    assert choose_device("auto") is choose_device("cuda")
    assert not choose_device("auto").note and not why_the_cpu()
    report = gpu_report()
    assert (report["cuCIM"], report["cuML"]) == ("works", "not used (it is not installed)")


def no_driver(modules):
    def refuse():
        raise RuntimeError("\n=====\nCUDA driver version is insufficient.\nmore")

    modules["cupy"].cuda.runtime.memGetInfo = refuse


def miscounting(modules):
    right = modules["cupyx.scipy"].ndimage.correlate1d
    modules["cupyx.scipy"].ndimage.correlate1d = lambda *given, **options: right(*given, **options) * 1.01


@pytest.mark.parametrize(
    ("spoil", "reason"), [(no_driver, "driver version is insufficient"), (miscounting, "'smooth' differs")]
)
def test_a_faulty_gpu_is_explained(mock_cuda, spoil, reason):
    spoil(mock_cuda())
    device = choose_device("auto")
    assert device.name == "cpu"
    assert reason in device.note and reason in gpu_report()["GPU"]
    assert not CPU.note
    with pytest.raises(UserError, match=reason):
        choose_device("cuda")


def test_a_faulty_cucim_or_cuml_leaves_the_gpu_to_cupy(mock_cuda, monkeypatch):
    modules = mock_cuda()
    modules["cucim.skimage"].measure.label = lambda mask, **_: (mask.astype(np.int32), 1)
    monkeypatch.setitem(sys.modules, "cuml", modules["cucim"])  # it has no forests
    device = choose_device("auto")
    assert device.name == "cuda" and disagreement(device) is None
    assert "cuml.ensemble" in gpu_report()["cuML"]
    assert "cuCIM" in device.note and "'label' differs" in device.note and "cuML" in device.note


def test_an_unknown_device_is_refused():
    with pytest.raises(UserError, match="auto, cpu or cuda"):
        choose_device("gpu")
