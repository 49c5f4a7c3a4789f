"""What the functions take."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from milane._native import Value

# A numpy array, a tensor of PyTorch on the CPU, a milane.Tensor, or numbers in lists.
Array: TypeAlias = npt.ArrayLike
Arrays: TypeAlias = Mapping[str, Array]
# What milane gives back. It is read-only, so `copy` it to change it.
Result: TypeAlias = npt.NDArray[Any]
# Anything that an op takes. A float array takes the type of the Value beside it.
Argument: TypeAlias = Union["Value", Sequence["Value"], Array, None]
# MIL's name, such as "fp16", or a type of numpy.
DType: TypeAlias = npt.DTypeLike
FilePath: TypeAlias = str | os.PathLike[str]
Shapes: TypeAlias = Mapping[str, Sequence[int]]


def dense(array: Any) -> npt.NDArray[Any] | None:
    """In row-major order and this machine's byte order. None if it holds no real numbers."""
    found = np.asarray(array)
    if found.dtype.kind not in "biuf":
        return None
    return np.array(found, found.dtype.newbyteorder("="), order="C")


def is_frozen(array: Any) -> bool:
    """It is read-only, and so is all that it is a view of."""
    while isinstance(array, np.ndarray | memoryview):
        if isinstance(array, np.ndarray) and array.flags.writeable:
            return False
        array = array.obj if isinstance(array, memoryview) else array.base
    try:
        return array is None or memoryview(array).readonly
    except TypeError:
        return False


def mil_name(dtype: Any) -> str:
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return name.replace("bfloat", "bf").replace("float", "fp")
