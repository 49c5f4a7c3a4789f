// Functions, and the program that holds them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/operation.h"

namespace milane::ir {

struct Function {
  std::string name;
  Opset opset = Opset::ios18;
  Attributes attributes;
  Location location;
  /// Its parameters are the function's inputs.
  Block body;
};

/// Facts about the text that a module was read from, which printing does not keep.
struct Origin {
  /// The `.mil` file; empty if there was none.
  std::string path;
  bool isShorthand = false;
  /// Of the first comment, if there was one.
  Location comment;
};

/// MIL's `program`.
struct Module {
  Version version = Version::v1_3;
  Attributes attributes;
  std::vector<std::unique_ptr<Function>> functions;
  Location location;
  Origin origin;
  /// It has passed the verifier. Passes and the interpreter take nothing else.
  bool isVerified = false;

  Function& addFunction(std::string name, Opset opset, Location location = {});

  /// The function called `name`. With no name: `main`, else the only one. Throws Error.
  Function& function(std::string_view name = {}) const;
};

/// Visits every literal of the module: attributes at every level, and members of containers.
void forEachLiteral(Module& module, llvm::function_ref<void(Literal&)> visit);

}  // namespace milane::ir
