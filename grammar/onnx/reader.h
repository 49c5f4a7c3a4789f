// Reading an ONNX model as MIL. docs/onnx.md says what becomes of its types, shapes and names.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/module.h"
#include "milane/program.h"

namespace milane::grammar {

/// By its name alone.
bool isOnnx(const std::filesystem::path& file);

/// One verified function, `main`. `shapesFor` gets the inputs as the file declares them, and gives
/// the shapes to read it for. One that does not fit its input is left for the caller to report.
/// Throws Error.
std::unique_ptr<ir::Module> readOnnx(
    const std::filesystem::path& file,
    llvm::function_ref<InputShapes(std::span<const Port>)> shapesFor);

inline std::unique_ptr<ir::Module> readOnnx(const std::filesystem::path& file,
                                            const InputShapes& shapes) {
  return readOnnx(file, [&](std::span<const Port>) { return shapes; });
}

}  // namespace milane::grammar
