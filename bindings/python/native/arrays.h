// Between arrays and Tensors.
#pragma once

#include "casts.h"

namespace milane::python {

using AnyArrays = std::map<std::string, AnyArray, std::less<>>;
using NumpyArrays = std::map<std::string, NumpyArray, std::less<>>;

/// How long milane needs the elements to stay as they are. Beyond the call, only an array that is
/// read-only is shared.
enum class Use { thisCall, later };

Tensor tensorFrom(nb::handle array, Use use);
Tensors tensorsFrom(const AnyArrays& arrays, Use use);
/// For a graph: numpy's own defaults, float64 and int64, become fp32 and int32.
Tensor constantFrom(nb::handle array);
/// Throws Error if a value would change by more than rounding.
Tensor constantFrom(nb::handle array, DType dtype);
/// MIL's name for a type, or anything that `numpy.dtype` takes.
DType dtypeFrom(nb::handle given);

/// A read-only view. A type that numpy lacks is widened.
NumpyArray arrayFrom(const Tensor& tensor);
NumpyArrays arraysFrom(const Tensors& tensors);
/// The same, but with a copy of any that lies inside one of `inputs`, which their owner may change.
NumpyArrays arraysApartFrom(Tensors outputs, const Tensors& inputs);

void bindArrays(nb::module_& module);

}  // namespace milane::python
