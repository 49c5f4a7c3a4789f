// Locations for a program that has no text.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <llvm/ADT/DenseMap.h>

#include "formats/coreml/model_file.h"
#include "support/location.h"

namespace milane::grammar {

/// Stands in for the source text in diagnostics. Each op has a line that names it and its function,
/// under the number that the op's line has in the program's canonical text.
class Outline {
 public:
  Outline(std::string name, const proto::Program& program);

  Location ofProgram() const { return {source_}; }
  Location of(const proto::NamedFunction& function) const { return locate(&function); }
  Location of(const proto::Operation& op) const { return locate(&op); }
  Location ofOutputs(const proto::Block& block) const { return locate(&block); }

 private:
  void addLine(const void* subject, std::string_view words);
  void addBlock(const proto::Block& block, const std::string& function,
                const proto::Operation* leftOut);
  Location locate(const void* subject) const;

  std::string text_;
  llvm::DenseMap<const void*, Location> lines_;
  std::shared_ptr<const Source> source_;
};

/// A name from a package in quotes, short and in plain ASCII whatever bytes it holds.
std::string quoteName(std::string_view name);

}  // namespace milane::grammar
