"""Reading and making the tensors of NumPy, PyTorch and whoever else speaks DLPack.

An export through DLPack takes longer than all the rest of a call, so the first two are read directly. No
framework but NumPy is imported here: a caller who has its tensors has done that.
"""

import sys
from collections.abc import Callable, Sequence
from ctypes import c_size_t
from typing import Any

import numpy as np

from ._dlpack import BFloat16Array, borrow
from ._native import Error
from ._spec import DTYPES, HOST, Spec, View, alignment_of, dtype_named

Maker = Callable[[], tuple[Any, int]]  # gives a new tensor and its address

# An array's data pointer follows the object's header. That is NumPy's C ABI, and ten times faster to read
# than `array.ctypes.data`.
_DATA_OFFSET = object.__basicsize__
_word_at = c_size_t.from_address


class Framework:
    """Any producer of DLPack. Kiln cannot know its current stream, so a call waits for its result."""

    def view(self, value: Any) -> View:
        return borrow(value)

    def read(self, value: Any) -> tuple[object, int]:
        """All that a plan depends on, and the address."""
        spec, address, place, writable = self.view(value)
        return (type(value), spec, place, writable), address

    def maker(self, spec: Spec, inputs: Sequence[Any]) -> Maker:
        """For outputs, in the place of the first input."""
        if not inputs or self.view(inputs[0]).place == HOST:
            return NUMPY.maker(spec, ())
        module = _module_of(inputs[0])
        if not hasattr(module, "empty_like"):
            raise Error(f"{type(inputs[0]).__name__} comes with no empty_like to make an output by; pass out=")
        dtype = getattr(module, DTYPES[spec.dtype].name, DTYPES[spec.dtype].name)
        like = module.empty_like(inputs[0], shape=(0,))

        def make() -> tuple[Any, int]:
            tensor = module.empty_like(like, dtype=dtype, shape=spec.shape)
            made = self.view(tensor)
            if (made.spec.dtype, made.spec.strides) != (spec.dtype, None):  # JAX narrows 64-bit types
                raise Error(f"{module.__name__} made {made.spec} when asked for {spec}")
            return tensor, made.address

        return make

    def adopter(self, like: Any) -> Callable[[Any], Any] | None:
        """What turns the tensors of `maker` into the caller's kind, if they are not."""
        return getattr(_module_of(like), "from_dlpack", None) if self.view(like).place == HOST else None

    def current_stream(self, place: str) -> Callable[[], int] | None:
        """For a framework that orders its work and its memory by that stream."""
        return None

    def is_capturing(self) -> bool:
        return False

    def wait(self, place: str) -> None:
        """For all that calls have left running."""


def _module_of(value: Any) -> Any:
    if hasattr(value, "__array_namespace__"):
        return value.__array_namespace__()
    modules = (sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(value).__mro__)
    return next((module for module in modules if hasattr(module, "from_dlpack")), None)


class _NumPy(Framework):
    def view(self, value: Any) -> View:
        if not value.dtype.isnative:
            raise Error(f"the type {value.dtype.str} is not in this machine's byte order")
        dtype, address = dtype_named(value.dtype.name), self.read(value)[1]
        if any(n > 1 and stride % value.itemsize for n, stride in zip(value.shape, value.strides)):
            raise Error(f"the strides {value.strides} are not whole elements of {value.itemsize} bytes")
        strides = tuple(stride // value.itemsize for stride in value.strides)
        return View(Spec(dtype, value.shape, strides, alignment_of(address)), address, HOST, value.flags.writeable)

    def read(self, value: Any) -> tuple[object, int]:
        address = _word_at(id(value) + _DATA_OFFSET).value
        return (self, value.dtype, value.shape, value.strides, address & 15, value.flags.writeable), address

    def maker(self, spec: Spec, inputs: Sequence[Any]) -> Maker:
        name, shape = DTYPES[spec.dtype].name, spec.shape
        # An input may have a bfloat16 from a package such as ml_dtypes.
        own = [x.dtype for x in inputs if isinstance(x, np.ndarray) and x.dtype.name == name]
        as_bits = name == "bfloat16" and not own
        dtype = own[0] if own else np.dtype("uint16" if as_bits else name)

        def make() -> tuple[Any, int]:
            array = np.empty(shape, dtype)
            return BFloat16Array(array) if as_bits else array, _word_at(id(array) + _DATA_OFFSET).value

        return make

    def adopter(self, like: Any) -> None:
        return None


class _Torch(Framework):
    def __init__(self) -> None:
        self.torch: Any = None

    def view(self, value: Any) -> View:
        address, device = self.read(value)[1], value.device
        if value.requires_grad and self.torch.is_grad_enabled():
            raise Error("Kiln computes no gradients: detach the tensor, or use torch.no_grad()")
        if value.is_conj() or value.is_neg():
            raise Error("the tensor is a lazy conjugate or negation: call resolve_conj() or resolve_neg()")
        if device.type not in ("cpu", "cuda"):
            raise Error(f"Kiln cannot reach a tensor on {device}")
        place = HOST if device.type == "cpu" else f"{'hip' if self.torch.version.hip else 'cuda'}:{device.index}"
        dtype = dtype_named(str(value.dtype).removeprefix("torch."))
        return View(Spec(dtype, value.shape, value.stride(), alignment_of(address)), address, place, True)

    def read(self, value: Any) -> tuple[object, int]:
        address = value.data_ptr()
        refused = value.is_conj() or value.is_neg() or (value.requires_grad and self.torch.is_grad_enabled())
        return (self, value.dtype, value.shape, value.stride(), address & 15, value.device, refused), address

    def maker(self, spec: Spec, inputs: Sequence[Any]) -> Maker:
        empty, shape, device = self.torch.empty, spec.shape, inputs[0].device
        dtype = getattr(self.torch, DTYPES[spec.dtype].name)

        def make() -> tuple[Any, int]:
            tensor = empty(shape, dtype=dtype, device=device)
            return tensor, tensor.data_ptr()

        return make

    def adopter(self, like: Any) -> None:
        return None

    def current_stream(self, place: str) -> Callable[[], int] | None:
        if place == HOST:
            return None
        index = int(place.partition(":")[2])
        if raw := getattr(self.torch._C, "_cuda_getCurrentRawStream", None):  # makes no Stream object
            return lambda: raw(index)
        return lambda: self.torch.cuda.current_stream(index).cuda_stream

    def is_capturing(self) -> bool:
        return bool(self.torch.cuda.is_current_stream_capturing())

    def wait(self, place: str) -> None:
        self.torch.cuda.synchronize(int(place.partition(":")[2]))


class _TorchSubclass(Framework):
    """It may have no memory of its own, which only an export can tell."""

    def maker(self, spec: Spec, inputs: Sequence[Any]) -> Maker:
        return _TORCH.maker(spec, inputs)

    def adopter(self, like: Any) -> None:
        return None


NUMPY, _TORCH, _TORCH_SUBCLASS, _DLPACK = _NumPy(), _Torch(), _TorchSubclass(), Framework()


def framework_of(kind: type) -> Framework | None:
    """None for what is no tensor."""
    if issubclass(kind, np.ndarray):
        if issubclass(kind, np.ma.MaskedArray):
            raise TypeError("Kiln would ignore the mask of a masked array: pass array.filled(...)")
        return NUMPY
    torch = sys.modules.get("torch")
    if torch and issubclass(kind, getattr(torch, "Tensor", ())):  # another thread may be importing it
        _TORCH.torch = torch
        return _TORCH if kind in (torch.Tensor, torch.nn.Parameter) else _TORCH_SUBCLASS
    return _DLPACK if hasattr(kind, "__dlpack__") and not issubclass(kind, np.generic) else None


def view_of(name: str, value: Any) -> View:
    framework = framework_of(type(value))
    if not framework:
        raise TypeError(f"{name} is a {type(value).__name__}, not a NumPy array or a DLPack tensor")
    try:
        return framework.view(value)
    except Error as error:
        raise Error(f"{name}: {error}", error.status) from None
