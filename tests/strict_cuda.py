"""Stands in for CuPy and cuCIM without a GPU: NumPy, SciPy and scikit-image behind CuPy's rules.

An array on the card mixes with no NumPy array, and leaves the card only when asked; each transfer is noted.
"""

import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

import organotrack.device
from organotrack.device.select import find_gpu

METHODS = (
    "all any argmax astype clip copy cumsum fill max mean min nonzero ravel repeat reshape round squeeze sum take "
    "transpose view"
)
OPERATORS = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul"
SPECIAL = "lt le gt ge eq ne neg abs invert len bool int float index"


def inner(value, host_allowed=False):
    if isinstance(value, tuple | list):
        return type(value)(inner(each, host_allowed) for each in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("a NumPy array was mixed with arrays on the card")
    return value.held if isinstance(value, OnCard) else value


def outer(value):
    if isinstance(value, tuple | list):
        return type(value)(map(outer, value))
    return OnCard(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def strict(function):
    def call(*arguments, **options):
        return outer(function(*inner(arguments), **{name: inner(each) for name, each in options.items()}))

    return call


class OnCard:
    __array_priority__ = 100
    __hash__ = None
    uploaded, downloaded = [], []
    """The bytes of each transfer."""

    def __init__(self, held):
        self.held = held
        for name in ("shape", "dtype", "size", "ndim", "nbytes"):
            setattr(self, name, getattr(held, name))

    T = property(lambda self: OnCard(self.held.T))

    def __array__(self, *_, **__):
        raise TypeError("an array on the card was used as a NumPy array")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return strict(getattr(ufunc, method))(*arguments, **options)

    def __getitem__(self, index):
        return outer(self.held[inner(index, True)])

    def __setitem__(self, index, value):
        self.held[inner(index, True)] = inner(value)

    def __iter__(self):
        return map(outer, self.held)

    def get(self, out=None):
        OnCard.downloaded.append(self.nbytes)
        out = np.empty(self.shape, self.dtype) if out is None else out
        out[...] = self.held
        return out


for _name in (
    *METHODS.split(),
    *(f"__{name}__" for name in SPECIAL.split()),
    *(f"__{way}{name}__" for name in OPERATORS.split() for way in ("", "r", "i")),
):
    setattr(OnCard, _name, strict(getattr(np.ndarray, _name)))


def asarray(array, dtype=None):
    if not isinstance(array, OnCard):
        array = OnCard(np.array(array))
        OnCard.uploaded.append(array.nbytes)
    return OnCard(np.asarray(array.held, dtype))


class Module(ModuleType):
    def __init__(self, name, model=None, **own):
        super().__init__(name)
        self.__spec__, self.__path__, self.model = ModuleSpec(name, None), [], model
        vars(self).update(own)

    def __getattr__(self, name):
        found = getattr(self.model, name)
        if isinstance(found, type) or not callable(found):
            return found
        call = strict(found)
        if isinstance(found, np.ufunc):
            call.reduceat = strict(found.reduceat)
        return call


def install(monkeypatch, free_bytes=1 << 33, cucim=True):
    """Returns the modules by name."""
    runtime = SimpleNamespace(
        memGetInfo=lambda: (free_bytes, 1 << 33),
        getDevice=lambda: 0,
        getDeviceProperties=lambda _: {"name": b"Mock"},
    )
    filters = Module("ndimage", ndimage)
    modules = {
        "cupy": Module("cupy", np, asarray=asarray, ndarray=OnCard, cuda=SimpleNamespace(runtime=runtime)),
        "cupyx": Module("cupyx", empty_pinned=np.empty),
        "cupyx.scipy": Module("cupyx.scipy", ndimage=filters),
        "cucim": None,
        "cuml": None,
    }
    if cucim:
        import skimage

        median = strict(lambda plane, size, mode: skimage.filters.median(plane, np.ones(size), mode=mode))
        parts = {
            "filters": Module("filters", skimage.filters, median=median),
            "measure": Module("measure", skimage.measure),
        }
        modules |= {"cucim": Module("cucim"), "cucim.skimage": Module("cucim.skimage", **parts)}
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    return modules


def forget_the_gpu():
    find_gpu.cache_clear()
    sys.modules.pop("organotrack.device.gpu", None)
    vars(organotrack.device).pop("gpu", None)


@pytest.fixture
def mock_cuda(monkeypatch):
    """Call it, with the options of `install`, to put a GPU into this machine."""
    forget_the_gpu()
    yield partial(install, monkeypatch)
    forget_the_gpu()
