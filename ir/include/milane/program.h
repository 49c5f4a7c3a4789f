// A MIL program in memory.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "milane/tensor.h"

namespace milane {

namespace ir {
struct Module;
}

/// An input or output of a model.
struct Port {
  std::string name;
  DType dtype = fp32;
  Shape shape;  ///< May hold unknownSize.
  /// A state: optional as an input, where it starts as zeros, and returned with the outputs.
  bool isState = false;

  bool operator==(const Port&) const = default;
};

/// Sizes for inputs that have a `?`, by name.
using InputShapes = std::map<std::string, Shape, std::less<>>;

/// An immutable MIL program, from `load`, `parse`, `optimize` or a Graph. Copies are cheap.
class Program {
 public:
  /// For milane's own use: nothing in `milane::ir` is public.
  explicit Program(std::shared_ptr<const ir::Module> module) : module_(std::move(module)) {}
  const ir::Module& module() const { return *module_; }

 private:
  std::shared_ptr<const ir::Module> module_;
};

}  // namespace milane
