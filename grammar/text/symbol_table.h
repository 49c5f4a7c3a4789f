// Which value each name stands for, while one function is read.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringRef.h>

#include "grammar/text/input.h"
#include "ir/operation.h"

namespace milane::grammar {

class SymbolTable {
 public:
  explicit SymbolTable(Input& input) : input_(input) {}

  /// A second definition hides the first; the verifier reports it.
  void define(ir::Value& value);
  /// `name` may have been defined by text that could not be read.
  void excuse(Text name) { values_.try_emplace(name, nullptr); }
  /// Null if the name is undefined or excused.
  ir::Value* lookUp(Text name);

  void enterBlock() { blockStarts_.push_back(hidden_.size()); }
  void leaveBlock();

  /// Reports the first use of each undefined name, and forgets the function.
  void endFunction();

 private:
  /// What a name stood for before a nested block defined it.
  struct Hidden {
    Text name;
    std::optional<ir::Value*> value;
  };

  void reportUndefined(Text use);
  std::string suggestionFor(Text use) const;

  Input& input_;
  llvm::DenseMap<llvm::StringRef, ir::Value*> values_;
  std::vector<Hidden> hidden_;
  std::vector<std::size_t> blockStarts_;
  /// The definitions in blocks that have ended.
  llvm::DenseSet<llvm::StringRef> outOfScope_;
  std::vector<Text> undefined_;
};

}  // namespace milane::grammar
