// What every call from C does: checks its arguments, and turns an exception into a status.
#pragma once

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "milane/c.h"
#include "milane/model.h"

struct milane_model {  // NOLINT(readability-identifier-naming)
  milane::Model model;
  milane::WarningHandler onWarning;
  std::string description = model.deviceDescription();
};

namespace milane::c {

struct Misuse : std::logic_error {
  using logic_error::logic_error;
};

milane_status guarded(llvm::function_ref<void()> call) noexcept;

/// Throws Misuse if it is null.
template <class T>
T* given(T* pointer, const char* name) {
  if (!pointer) throw Misuse(std::string("'") + name + "' is null");
  return pointer;
}

/// The pointer may be null if there are no elements.
template <class T>
std::span<T> given(T* first, std::size_t count, const char* name) {
  return count == 0 ? std::span<T>() : std::span(given(first, name), count);
}

/// The member of a C++ enum with the number of `chosen`, which C may have set to anything.
template <class Enum, class CEnum>
Enum chosenUpTo(Enum last, const CEnum& chosen, const char* name) {
  std::underlying_type_t<CEnum> number = 0;
  std::memcpy(&number, &chosen, sizeof number);
  if (number > static_cast<unsigned>(last))
    throw Misuse(std::string("'") + name + "' cannot be " + std::to_string(number));
  return static_cast<Enum>(number);
}

/// A struct as an earlier or a later release declared it, in this one's form.
template <class Options>
Options grown(const Options* theirs) {
  Options ours{};
  if (!theirs) return ours;
  if (theirs->size < sizeof theirs->size) throw Misuse("the options' 'size' is not set");
  const std::span bytes(reinterpret_cast<const char*>(theirs), theirs->size);
  const std::size_t shared = std::min(bytes.size(), sizeof ours);
  if (std::ranges::any_of(bytes.subspan(shared), [](char byte) { return byte != 0; }))
    throw Misuse("the options set a member that this release of milane does not have");
  std::memcpy(&ours, theirs, shared);
  return ours;
}

Shape shapeFrom(const int64_t* sizes, std::size_t rank);
InputShapes shapesFrom(const milane_shape* shapes, std::size_t count);

}  // namespace milane::c
