// What a Graph and its Values share.
#pragma once

#include <memory>
#include <vector>

#include <llvm/ADT/StringMap.h>

#include "ir/module.h"
#include "milane/graph.h"

namespace milane::ir {

class GraphBuilder : public std::enable_shared_from_this<GraphBuilder> {
 public:
  using Handle = milane::Value;

  GraphBuilder() : function_(module_.addFunction("main", Opset::ios18)) {}

  Handle input(std::string_view name, Type type, Where where);
  Handle constant(Tensor value, Where where);
  void output(std::string_view name, const Handle& value, Where where);
  std::vector<Handle> op(std::string_view name, NamedArguments arguments, Where where);
  Program program() const;

  /// Adds the op to the graph of its arguments.
  static std::vector<Handle> apply(std::string_view name, NamedArguments arguments, Where where);
  /// The same for an operator, at the line that its operands noted.
  static Handle applyOperator(std::string_view name, const Argument& x, const Argument& y);

  /// Throws Error if it is empty.
  static Value& unwrap(const Handle& handle, const Location& location = {});

 private:
  Location locate(Where where);
  Handle wrap(Value& value);
  Value& own(const Handle& handle, const Location& location) const;
  void claimPortName(std::string_view name, const Location& location);

  Module module_;
  Function& function_;
  llvm::StringMap<Location> portNames_;
  llvm::StringMap<std::shared_ptr<const Source>> sources_;
};

}  // namespace milane::ir
