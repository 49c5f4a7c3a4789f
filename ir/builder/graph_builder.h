// What a Graph and its Values share: one function under construction.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>

#include "ir/module.h"
#include "ir/op_builder.h"
#include "milane/graph.h"

namespace milane::ir {

/// No Value is destroyed before the program is, so a handle never dangles. What is taken back moves
/// to a block of its own, and a Value may be used only while its block is open.
class GraphBuilder {
  struct Shared;

 public:
  using Handle = milane::Value;
  using Handles = std::vector<Handle>;
  using BlockBody = llvm::function_ref<Handles(const Handles& params)>;

  /// The function `main` of a new program. A pointer to any function owns them all.
  static std::shared_ptr<GraphBuilder> create();
  GraphBuilder(Shared& shared, std::string name);
  std::shared_ptr<GraphBuilder> function(std::string_view name, Where where);

  Handle input(std::string_view name, Type type, Where where);
  Handle constant(Tensor value, Where where);
  Handle constant(const Tensor& value, DType dtype, Where where);
  Handle constant(double value, DType dtype, Where where);
  void output(std::string_view name, const Handle& value, Where where);
  Handles op(std::string_view name, const NamedArguments& arguments, Where where);
  Handle subscript(const Handle& x, const Subscript& subscript);
  void rename(const Handle& handle, std::string_view name, Where where);
  void beforeUse(std::function<void()> check) { shared_.checks.push_back(std::move(check)); }
  Program program() const;

  void scope(std::string_view name, llvm::function_ref<void()> body, std::optional<Where> caller);
  /// An op with two blocks. With `passesOperands`, they take values like those given to `param`.
  Handles opWithBlocks(std::string_view name, std::string_view param, const Handles& operands,
                       bool passesOperands, BlockBody first, BlockBody second, Where where);
  std::map<std::string, Handle> call(const Program& program, std::string_view function,
                                     const NamedArguments& inputs, Where where);

  using Parameters = std::map<std::string, const Value*, std::less<>>;
  /// What a pass needs to work on the function as it stands.
  struct Whole {
    Function& function;
    Values values;
    Parameters parameters;
    Location caller;
  };

  Handle parameter(std::string_view name, Tensor initial, Where where);
  /// `handles` become `values`. Throws Error inside a lambda that fills a block.
  Whole whole(const Handles& handles, Where where);
  Handle wrap(Value& value);

  /// Adds the op to the graph of its arguments.
  static Handles apply(std::string_view name, const NamedArguments& arguments, Where where);
  /// The same for an operator, at the line that its operands noted. `y` may be left out.
  static Handle applyOperator(std::string_view name, const Argument& x, const Argument& y);
  static Where whereOf(const Subscript& subscript) { return subscript.where_; }

  // These throw Error if the handle is empty.
  static Value& unwrap(const Handle& handle, const Location& location = {});
  static std::shared_ptr<GraphBuilder> of(const Handle& handle, Where where);
  static GraphBuilder& of(const Graph& graph) { return *graph.builder_; }

 private:
  /// How far a function had come.
  struct Mark {
    const Operation* last = nullptr;  // Of the innermost open block.
    std::size_t inputs = 0;
    std::size_t outputs = 0;
  };

  struct Renaming {
    Value* value;
    std::string name;
    bool wasInline;
  };

  struct Conversion {
    Tensor source;  // Keeps its address from being used again.
    Tensor result;
  };

  /// What the functions of a program have in common.
  struct Shared : std::enable_shared_from_this<Shared> {
    Module module;
    std::vector<std::unique_ptr<GraphBuilder>> functions;
    llvm::StringMap<std::shared_ptr<const Source>> sources;
    std::map<std::tuple<const void*, int64_t, DType, DType>, Conversion> conversions;
    std::vector<std::function<void()>> checks;
    /// Calls of `atomically` that are under way, and the names that they may have to restore.
    int attempts = 0;
    std::vector<Renaming> renamings;
  };

  /// `where`, unless a scope has named its caller.
  Location locate(Where where);
  /// Adds to the innermost open block.
  OpBuilder builderAt(Where where);
  /// Also names the results after the scopes.
  Handles wrapResults(Operation& op);
  /// Throws Error unless the value may be used here and now.
  Value& own(const Handle& handle, const Location& location) const;
  const Block* homeOf(const Value& value) const;
  void claimPortName(std::string_view name, const Location& location);
  void requireNoOpenBlock(std::string_view action, const Location& location) const;

  /// `tensor` as the float type `dtype`, in the same memory each time. `subject` opens the error.
  Tensor converted(const Tensor& tensor, DType dtype, std::string_view subject,
                   const Location& location);
  /// The type that a float Tensor takes as `param`, from the Values among `arguments`.
  std::optional<DType> floatTypeFor(const OpDef& def, std::string_view param,
                                    const NamedArguments& arguments) const;
  Value& passTo(const Value& input, const Argument& argument, Where where);

  /// If `change` throws, takes back all that it did to any function.
  void atomically(llvm::function_ref<void()> change);
  Mark mark() const;
  void rollBack(const Mark& mark);
  void discard(std::unique_ptr<Operation> op);
  void fillBlock(Block& block, BlockBody body, const Location& location);

  Shared& shared_;
  Module& module_;
  Function& function_;
  /// The body, then each block that a lambda is filling.
  std::vector<Block*> open_;
  Block discarded_;
  /// The block of each parameter that is not an input of the function.
  llvm::DenseMap<const Value*, const Block*> homes_;
  llvm::StringMap<Location> portNames_;
  Parameters parameters_;
  std::string prefix_;
  std::optional<Where> caller_;
};

}  // namespace milane::ir
