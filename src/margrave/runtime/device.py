"""A device that holds arrays, reached through the array API standard."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from margrave.arrays import Array
from margrave.runtime.extras import needs
from margrave.runtime.messages import parameter

# The bytes taken to be free on a device that cannot say.
ASSUMED_FREE = 1 << 30
_JAX = ("jax", "jaxlib")


def _library(array: Any) -> str:
    return type(array).__module__.partition(".")[0]


def is_foreign(array: Any) -> bool:
    """Whether this is an array of some library other than NumPy, such as CuPy or PyTorch."""
    return not isinstance(array, np.ndarray) and hasattr(array, "__dlpack__") and hasattr(array, "device")


def to_host(array: Any) -> Any:
    """A foreign array as a NumPy array. Anything else is left as it is."""
    if not is_foreign(array):
        return array
    if _library(array) == "torch":
        narrow = array.is_floating_point() and array.itemsize < 4  # NumPy has no bfloat16.
        return (array.float() if narrow else array).numpy(force=True)
    if _library(array) in _JAX:
        return np.asarray(array)
    return array.get() if _library(array) == "cupy" else np.from_dlpack(array, device="cpu")


def device_holding(array: Any) -> "Device | None":
    """The device that holds this array, if the solvers can run there. None if its numbers must come to the CPU.

    A certificate needs float64, and the solvers write to arrays in place, which JAX forbids.
    """
    if not is_foreign(array) or _library(array) in _JAX:
        return None
    if _library(array) == "torch" and array.device.type in ("cpu", "mps"):
        return None
    device = Device.of(array)
    return device if "float64" in device.xp.__array_namespace_info__().dtypes(device=device.place) else None


def like(values: Array, array: Any) -> Any:
    """NumPy `values` in the library and on the device of a foreign `array`, in 32 bits if it has no wider types."""
    if _library(array) in _JAX:  # A sharded array's layout would not suit another shape.
        return array.__array_namespace__().asarray(values)
    if _library(array) == "torch":
        narrow = array.device.type == "mps" and values.dtype == np.float64
        return import_module("torch").tensor(values.astype(np.float32) if narrow else values, device=array.device)
    device = Device.of(array)
    if values.dtype.name not in device.xp.__array_namespace_info__().dtypes(device=device.place):
        values = values.astype(f"{values.dtype.kind}4")
    return device.put(values)


def copy_to_host(array: Any, out: Array) -> None:
    """`out[:] = array`, with no copy in between where the library allows it."""
    if _library(array) == "torch":
        import_module("torch").from_numpy(out).copy_(array)
    elif _library(array) == "cupy" and out.flags.c_contiguous and out.dtype == array.dtype:
        array.get(out=out)
    else:
        out[:] = to_host(array)


@dataclass(frozen=True)
class Device:
    """An array API namespace, and the place in it where arrays go."""

    xp: Any
    place: Any

    @staticmethod
    def of(array: Any) -> "Device":
        """Where a foreign array lives."""
        with needs("gpu", "An array on a device"):
            from array_api_compat import array_namespace
        return Device(array_namespace(array), array.device)

    @staticmethod
    def cuda() -> "Device":
        """The current GPU, through PyTorch, whose calls are quicker, or else through CuPy."""
        failures = []
        for library in filter(find_spec, ("torch", "cupy")):
            module = import_module(library)
            try:
                return Device.of(module.zeros(1, device="cuda") if library == "torch" else module.zeros(1))
            except (RuntimeError, AssertionError) as error:  # The second is what a PyTorch without CUDA raises.
                failures.append(f"{library}: {error}")
        if failures:
            raise RuntimeError(
                f"{parameter('device', 'cuda')} was asked for, but no GPU can be used ({'; '.join(failures)}). Check "
                "the driver with nvidia-smi, and that the library is a CUDA build; "
                f"or pass {parameter('device', 'cpu')}."
            )
        raise ImportError(
            f"{parameter('device', 'cuda')} needs PyTorch or CuPy. Install a build for your CUDA version, "
            "for example with pip install 'margrave[gpu]' cupy-cuda13x."
        )

    def put(self, array: Array) -> Any:
        """A copy of a NumPy array on the device."""
        return self.xp.asarray(array, device=self.place, copy=True)

    def require_free(self, needed: int) -> int:
        """The free bytes. Raises `MemoryError` if they are fewer than `needed`."""
        if needed > (free := self.free_bytes()):
            raise MemoryError(
                f"These rows need {needed / 1e9:.3g} GB on the device, which has {free / 1e9:.3g} GB "
                f"free. Free some, use fewer rows, or pass {parameter('device', 'cpu')}."
            )
        return free

    def free_bytes(self) -> int:
        """The memory that is free, counting what the library keeps for reuse."""
        if _library(self.place) == "cupy":
            return int(self.place.mem_info[0] + import_module("cupy").get_default_memory_pool().free_bytes())
        if getattr(self.place, "type", None) == "cuda":
            cuda = import_module("torch").cuda
            kept = cuda.memory_reserved(self.place) - cuda.memory_allocated(self.place)
            return int(cuda.mem_get_info(self.place)[0] + kept)
        return ASSUMED_FREE
