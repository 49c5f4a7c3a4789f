#include "c/boundary.h"

namespace milane::c {
namespace {

struct LastError {
  milane_status status = MILANE_OK;
  std::string code, text;
};

thread_local LastError lastError;

LastError outcomeOf(llvm::function_ref<void()> call) try {
  call();
  return {};
} catch (const Error& error) {
  const auto first = std::ranges::find(error.diagnostics(), Severity::error, &Diagnostic::severity);
  const bool isDevice = dynamic_cast<const DeviceError*>(&error) != nullptr;
  return {isDevice ? MILANE_DEVICE_ERROR : MILANE_ERROR, first->code, error.what()};
} catch (const Misuse& misuse) {
  return {MILANE_MISUSE, "usage", misuse.what()};
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& fault) {
  return {MILANE_INTERNAL_ERROR, "internal", fault.what()};
}

}  // namespace

// These last texts are short enough to need no memory of their own.
milane_status guarded(llvm::function_ref<void()> call) noexcept {
  try {
    LastError outcome = outcomeOf(call);
    if (outcome.status == MILANE_OK) return MILANE_OK;
    lastError = std::move(outcome);
  } catch (const std::bad_alloc&) {
    lastError = {MILANE_OUT_OF_MEMORY, "limit-exceeded", "out of memory"};
  } catch (...) {
    lastError = {MILANE_INTERNAL_ERROR, "internal", "unknown fault"};
  }
  return lastError.status;
}

Shape shapeFrom(const int64_t* sizes, std::size_t rank) {
  const std::span all = given(sizes, rank, "sizes");
  return {all.begin(), all.end()};
}

InputShapes shapesFrom(const milane_shape* shapes, std::size_t count) {
  InputShapes all;
  for (const milane_shape& shape : given(shapes, count, "shapes"))
    all[given(shape.input, "input")] = shapeFrom(shape.sizes, shape.rank);
  return all;
}

}  // namespace milane::c

const char* milane_version() { return MILANE_VERSION; }
const char* milane_last_error() { return milane::c::lastError.text.c_str(); }
const char* milane_last_error_code() { return milane::c::lastError.code.c_str(); }
