// Functions, and the program that holds them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/operation.h"
#include "support/files/sources.h"

namespace milane::ir {

struct Function {
  std::string name;
  Opset opset = Opset::ios18;
  Attributes attributes;
  Location location;
  /// Its parameters are the function's inputs.
  Block body;
};

/// Facts about the files that a module was read from, which printing does not keep.
struct Origin {
  /// The `.mil` file or the package; empty if there was none.
  std::string path;
  /// That, its weight files and whatever else belongs to the model. No output may replace them.
  Sources files;
  /// If they are temporary, they last as long as this does.
  std::shared_ptr<const void> keeper;
  /// Empty unless the model names one.
  std::string defaultFunction;
  /// Its functions are the ML Programs among the stages of a pipeline.
  bool isPipeline = false;
  bool isOnnx = false;
  /// For an ONNX input, the name of each axis, which may be empty. Axes of one name have one size.
  std::map<std::string, std::vector<std::string>, std::less<>> axisNames;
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
  /// For a pipeline as it was read: its stages in one function.
  std::shared_ptr<const Module> joined;

  Function& addFunction(std::string name, Opset opset, Location location = {});

  /// The function called `name`. With no name: the model's default, else `main`, else the only
  /// one. Throws Error.
  Function& function(std::string_view name = {}) const;
};

/// What a package of the module names as its default: the model's own, else `main`, else the first
/// by name.
std::string defaultInPackage(const Module& module);

/// `name` is none of `names`, or is empty where there is no default.
[[noreturn]] void failUnknownFunction(std::string_view name,
                                      std::span<const std::string_view> names,
                                      const Location& location);

/// Visits every literal of the module: attributes at every level, and members of containers.
void forEachLiteral(Module& module, llvm::function_ref<void(Literal&)> visit);

}  // namespace milane::ir
