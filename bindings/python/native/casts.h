// How C++'s values look in Python: enums are strings, and plain structs are those of records.py.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "milane/check.h"
#include "milane/compress.h"
#include "milane/model.h"
#include "milane/ranges.h"
#include "milane/statistics.h"
#include "milane/training.h"

namespace milane::python {

namespace nb = nanobind;
using namespace nb::literals;
using Path = std::filesystem::path;

/// A member of one of the package's modules, such as "milane.records".
inline nb::object imported(const char* module, const char* name) {
  return nb::module_::import_(module).attr(name);
}

/// A file may hold bytes that are not UTF-8, and its diagnostics quote it.
inline nb::object textFrom(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

inline std::string_view toString(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}
using milane::toString;

template <class T>
nb::tuple tupleFrom(const std::vector<T>& entries) {
  return nb::tuple(nb::cast(entries, nb::rv_policy::copy));
}

/// Runs `make` for a caster, which may not throw.
template <class Make>
nb::handle madeBy(const Make& make) noexcept {
  try {
    return make().release();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return {};
}

/// Any object, which a stub shows under `Name`. What takes it says what is wrong with it.
#define MILANE_ANNOTATED(Type, Name)                \
  struct Type : nb::object {                        \
    using nb::object::object;                       \
    NB_OBJECT_DEFAULT(Type, nb::object, Name, bool) \
  }
MILANE_ANNOTATED(AnyArray, "milane.types.Array");
MILANE_ANNOTATED(AnyArgument, "milane.types.Argument");
MILANE_ANNOTATED(AnyDType, "milane.types.DType");
MILANE_ANNOTATED(NumpyArray, "milane.types.Result");
MILANE_ANNOTATED(ShapeTuple, "tuple[int, ...]");

inline ShapeTuple shapeTuple(const Shape& shape) {
  return nb::borrow<ShapeTuple>(tupleFrom(shape));
}

}  // namespace milane::python

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define MILANE_CASTER(Type, Name, made)                                                 \
  template <>                                                                           \
  struct nanobind::detail::type_caster<milane::Type> {                                  \
    NB_TYPE_CASTER(milane::Type, const_name(Name))                                      \
    static handle from_cpp(const milane::Type& it, rv_policy, cleanup_list*) noexcept { \
      using namespace milane::python;                                                   \
      return madeBy([&] { return made; });                                              \
    }                                                                                   \
  }
#define MILANE_WORD(Type) MILANE_CASTER(Type, "str", textFrom(toString(it)))
#define MILANE_RECORD(Type, ...) \
  MILANE_CASTER(Type, "milane.records." #Type, imported("milane.records", #Type)(__VA_ARGS__))

MILANE_WORD(Chip);
MILANE_WORD(Cure);
MILANE_WORD(Device);
MILANE_WORD(DType);
MILANE_WORD(Severity);

MILANE_RECORD(Position, textFrom(it.file), it.line, it.column);
MILANE_RECORD(Diagnostic, it.severity, it.code, textFrom(it.message), it.position, textFrom(it.fix),
              textFrom(render(it)));
MILANE_RECORD(Port, textFrom(it.name), it.dtype, tupleFrom(it.shape), it.isState);
MILANE_RECORD(OutputError, textFrom(it.name), it.error);
MILANE_RECORD(AppliedCure, textFrom(it.what), textFrom(it.value), it.position);
MILANE_RECORD(Accuracy, it.function, it.outputs, it.inputCount, it.areInputsMadeUp, it.cures,
              it.shapes);
MILANE_RECORD(AffectedChip, it.chip, it.severity, it.limit);
MILANE_RECORD(Finding, it.diagnostic, it.chips, it.cure);
MILANE_RECORD(ValueRange, textFrom(it.name), it.line, it.largest, it.ceiling);
MILANE_RECORD(Ranges, it.warnings, it.cured, it.harmless, it.doubts, it.values, it.asWritten,
              it.compiled);
MILANE_RECORD(Estimate, it.total(), it.dispatch, it.arithmetic, it.weights, it.activations);
MILANE_RECORD(Statistics, it.ops, it.opsByKind, it.weightBytes, it.multiplyAccumulates,
              it.paddingBytes, it.portPaddingBytes, it.estimate);
MILANE_RECORD(TrainStepResult, it.loss, it.skipped);
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
