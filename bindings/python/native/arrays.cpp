#include "arrays.h"

#include <nanobind/ndarray.h>

#include "calls.h"
#include "formats/npz/npy.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::python {
namespace {

using Dense = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Kind = nb::dlpack::dtype_code;

nb::dlpack::dtype dlpackTypeOf(DType dtype) {
  const Kind kind = dtype == boolean             ? Kind::Bool
                    : dtype == DType::bf16       ? Kind::Bfloat
                    : ir::isFloat(dtype)         ? Kind::Float
                    : ir::isSignedInteger(dtype) ? Kind::Int
                                                 : Kind::UInt;
  return {static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(ir::bitWidth(dtype)), 1};
}

std::optional<DType> elementTypeOf(const Dense& array) {
  for (int i = static_cast<int>(DType::fp64); i >= 0; --i) {
    const auto dtype = static_cast<DType>(i);
    if (ir::bitWidth(dtype) >= 8 && dlpackTypeOf(dtype) == array.dtype()) return dtype;
  }
  return std::nullopt;
}

/// Throws Error if a value would change by more than rounding.
Tensor narrowed(const Tensor& tensor, DType dtype) {
  if (const auto misfit = ir::firstMisfit(tensor, dtype))
    fail(callerLocation(), Code::badInput, "the array holds {}, which {} cannot", *misfit, dtype);
  return tensor.to(dtype);
}

void bindTensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor",
                     "An immutable array, also of a type that numpy lacks, such as int4 or bf16.")
      .def(
          "__init__",
          [](Tensor* self, const AnyArray& array, const std::optional<AnyDType>& dtype) {
            new (self) Tensor(dtype ? constantFrom(array, dtypeFrom(*dtype))
                                    : tensorFrom(array, Use::later));
          },
          "array"_a, "dtype"_a = nb::none())
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("shape", [](const Tensor& self) { return shapeTuple(self.shape()); })
      .def("numpy", arrayFrom, "A read-only view. A type that numpy lacks is widened.")
      .def(
          "__array__",
          [](const Tensor& self, nb::handle dtype, nb::handle copy) {
            return nb::borrow<NumpyArray>(
                imported("numpy", "array")(arrayFrom(self), dtype, "copy"_a = copy));
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__repr__", [](const Tensor& self) {
        return fmt::format("<Tensor {} {}>", self.dtype(), ir::shapeText(self.shape()));
      });
}

void bindWeights(nb::module_& module) {
  nb::class_<Weights>(module, "Weights", "The named tensors of a file, mapped and not read.")
      .def(
          "__init__",
          [](Weights* self, const Path& path) { new (self) Weights(Weights::open(path)); },
          "path"_a, "Takes a .safetensors file, its index, its folder, or an .npz archive.")
      .def("scope", &Weights::scope, "prefix"_a,
           "Those whose names start with `prefix` and a dot, under the rest of their names.")
      .def("__getitem__",
           [](const Weights& self, std::string_view name) {
             try {
               return self[name];
             } catch (const Error& error) {
               std::vector<Diagnostic> problems = error.diagnostics();
               problems.front().position = callerLocation().position();
               throw Error(std::move(problems));
             }
           })
      .def("__contains__", &Weights::contains)
      .def("keys", &Weights::names)
      .def("__len__", [](const Weights& self) { return self.names().size(); })
      .def("__iter__",
           [](const Weights& self) {
             return nb::typed<nb::iterator, std::string>(nb::iter(nb::cast(self.names())));
           })
      .def_prop_ro("metadata", &Weights::metadata);
  module.def(
      "save_safetensors",
      [](const AnyArrays& arrays, const Path& file, const Metadata& metadata) {
        const Tensors tensors = tensorsFrom(arrays, Use::thisCall);
        patiently([&] { saveSafetensors(tensors, file, metadata); });
      },
      "arrays"_a, "file"_a, "metadata"_a = Metadata(), "Writes the file whole or not at all.");
}

}  // namespace

Tensor tensorFrom(nb::handle array, Use use) {
  if (nb::isinstance<Tensor>(array)) return nb::cast<Tensor>(array);
  const auto dense = std::make_shared<Dense>();
  const bool isShared = nb::try_cast(array, *dense, /*convert=*/false);
  const bool isArray = isShared || nb::try_cast(imported("milane.types", "dense")(array), *dense);
  const std::optional<DType> dtype =
      isArray && dense->is_valid() ? elementTypeOf(*dense) : std::nullopt;
  if (!dtype) {
    fail(callerLocation(), Code::badInput,
         "expected an array of real numbers or bools, but found {}",
         nb::cast<std::string>(imported("reprlib", "repr")(array)));
  }
  Tensor view =
      Tensor::view(*dtype, Shape(dense->shape_ptr(), dense->shape_ptr() + dense->ndim()),
                   {static_cast<const std::byte*>(dense->data()), dense->nbytes()}, dense);
  if (use == Use::thisCall) return view;
  return isShared && nb::cast<bool>(imported("milane.types", "is_frozen")(array))
             ? view
             : ir::RawBuffer(view).finish();
}

Tensors tensorsFrom(const AnyArrays& arrays, Use use) {
  Tensors tensors;
  for (const auto& [name, array] : arrays) tensors.emplace(name, tensorFrom(array, use));
  return tensors;
}

Tensor constantFrom(nb::handle array, DType dtype) {
  return narrowed(tensorFrom(array, Use::later), dtype);
}

Tensor constantFrom(nb::handle array) {
  Tensor tensor = tensorFrom(array, Use::later);
  if (nb::isinstance<Tensor>(array)) return tensor;
  if (tensor.dtype() == DType::fp64) return narrowed(tensor, fp32);
  return tensor.dtype() == DType::int64 ? narrowed(tensor, int32) : tensor;
}

DType dtypeFrom(nb::handle given) {
  const auto name = nb::cast<std::string>(imported("milane.types", "mil_name")(given));
  if (const auto dtype = ir::parseDType(name)) return *dtype;
  fail(callerLocation(), Code::badOption,
       "expected a type such as 'fp32' or 'int32', but found '{}'", name);
}

NumpyArray arrayFrom(const Tensor& tensor) {
  auto* kept = new Tensor(tensor.to(formats::numpyType(tensor.dtype())));
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<std::size_t> shape(kept->shape().begin(), kept->shape().end());
  return nb::borrow<NumpyArray>(nb::ndarray<nb::numpy, nb::ro>(kept->bytes().data(), shape.size(),
                                                               shape.data(), owner, nullptr,
                                                               dlpackTypeOf(kept->dtype()))
                                    .cast());
}

NumpyArrays arraysFrom(const Tensors& tensors) {
  NumpyArrays arrays;
  for (const auto& [name, tensor] : tensors) arrays.emplace(name, arrayFrom(tensor));
  return arrays;
}

NumpyArrays arraysApartFrom(Tensors outputs, const Tensors& inputs) {
  const std::less<const std::byte*> isBefore;
  for (auto& [name, output] : outputs) {
    const std::byte* start = output.bytes().data();
    for (const auto& input : inputs) {
      const std::span theirs = input.second.bytes();
      if (!isBefore(start, theirs.data()) && isBefore(start, theirs.data() + theirs.size()))
        output = ir::RawBuffer(output).finish();
    }
  }
  return arraysFrom(outputs);
}

void bindArrays(nb::module_& module) {
  bindTensor(module);
  bindWeights(module);
}

}  // namespace milane::python
