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
        return array.numpy(force=True)
    return array.get() if _library(array) == "cupy" else np.from_dlpack(array, device="cpu")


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

    @property
    def is_host(self) -> bool:
        """Whether this is PyTorch's name for the CPU, where the compiled loops are faster."""
        return getattr(self.place, "type", None) == "cpu"

    def put(self, array: Array) -> Any:
        """A copy of a NumPy array on the device."""
        return self.xp.asarray(array, device=self.place, copy=True)

    def room_for(self, needed: int) -> int:
        """The free bytes, which must be as many as the rows have `needed`."""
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
