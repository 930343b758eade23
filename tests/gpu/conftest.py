import pytest

from organotrack.device.select import choose_device, find_gpu
from tests.strict_cuda import mock_cuda as mock_cuda


@pytest.fixture
def card():
    """The real GPU. One that is there but faulty fails the test."""
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("there is no CUDA device")
    find_gpu.cache_clear()
    return choose_device("cuda")


@pytest.fixture(params=["card", "card without cuCIM", "mock", "mock without cuCIM"])
def gpu(request):
    if request.param.startswith("mock"):
        request.getfixturevalue("mock_cuda")(cucim=request.param == "mock")
        return choose_device("cuda")
    device = request.getfixturevalue("card")
    from organotrack.device.gpu import GpuDevice

    return device if request.param == "card" else GpuDevice()
