// The SSA graph: values, the operations that define and use them, and blocks of operations.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/iterator.h>
#include <llvm/ADT/simple_ilist.h>

#include "ir/literal.h"
#include "ir/op.h"
#include "ir/opset.h"

namespace milane::ir {

class Block;
class Operation;
class Value;
struct OpDef;

/// One use of a value: an argument of an operation, or an output of a block.
class Operand : public llvm::ilist_node<Operand> {
 public:
  /// The parameter that it is passed to. For a function's output, the name that callers know it by,
  /// which stays when a pass replaces the value.
  std::string param;
  Location location;
  /// Written among the attributes, as the `constexpr_*` ops of ios16 have it. Always a literal.
  bool asAttribute = false;

  Operand(Operation& user, std::string param, Value* value);
  Operand(const Operand&) = delete;
  ~Operand() { set(nullptr); }

  Operation& user() const { return *user_; }
  Value* value() const { return value_; }
  void set(Value* value);

 private:
  Operation* user_;
  Value* value_ = nullptr;
};

/// A result of an operation, or a parameter of a block.
class Value {
 public:
  /// While passes run, names may be empty or clash; `settleNames` mends that.
  std::string name;
  Type type;
  Location location;

  Value(Operation* producer, std::string name, Type type, Location location)
      : name(std::move(name)),
        type(std::move(type)),
        location(std::move(location)),
        producer_(producer) {}
  Value(const Value&) = delete;
  ~Value() { replaceAllUsesWith(nullptr); }

  /// Null for a block's parameter.
  Operation* producer() const { return producer_; }
  /// The producer, if it is that op.
  Operation* producer(Op kind) const;
  /// The data of a `const` op's result, if it has been read.
  const Tensor* constant() const;

  const Shape& shape() const { return type.shape; }
  DType dtype() const { return type.dtype; }
  int64_t rank() const { return type.rank(); }

  llvm::simple_ilist<Operand>& uses() { return uses_; }
  const llvm::simple_ilist<Operand>& uses() const { return uses_; }
  bool isUnused() const { return uses_.empty(); }
  bool hasOneUse() const { return !uses_.empty() && &uses_.front() == &uses_.back(); }
  void replaceAllUsesWith(Value* other);

 private:
  Operation* producer_;
  llvm::simple_ilist<Operand> uses_;
};

using Values = llvm::SmallVector<Value*, 4>;

/// One statement. Every op is this one class; its OpDef says what it means.
///
/// Every argument is a Value. One that the text writes as a literal, `axis = int32(1)`, is the
/// result of a `const` op marked `isInline`, which the printer puts back in its users.
class Operation : public llvm::ilist_node<Operation> {
 public:
  Location location;
  Attributes attributes;
  /// The op's own opset, as in `tensor_buffer_to_tensor<ios17>`.
  std::optional<Opset> opset;
  bool isInline = false;
  /// Why it stays in fp32 on the CPU, as the end of a sentence; null for most ops. A pattern leaves
  /// such an op as it is.
  const char* pin = nullptr;
  /// For the one algorithm at a time that is changing the function. It leaves this 0, unless it
  /// throws, and then the function is of no more use.
  std::uint32_t mark = 0;

  /// Finds the op's definition for `definedIn`: its own opset if it has one, else its function's.
  Operation(const std::string& name, Opset definedIn, Location location);
  Operation(std::string name, const OpDef* def, Location location);
  Operation(const Operation&) = delete;
  ~Operation();

  /// A `const` op. With no name for its result, it is inline.
  static std::unique_ptr<Operation> makeConstant(Literal literal, std::string name = {});

  const std::string& name() const { return name_; }
  Op kind() const { return kind_; }
  bool is(Op kind) const { return kind_ == kind; }
  bool isAmong(std::initializer_list<Op> kinds) const { return llvm::is_contained(kinds, kind_); }
  /// Null if the op is opaque: unknown in its opset, and only carried along.
  const OpDef* def() const { return def_; }
  /// The value of a `const` op; null for any other.
  const Literal* literal() const;
  /// It touches state, draws random numbers or is opaque, or an op in its blocks does. Such an op
  /// is never folded, merged or reordered with another such op.
  bool hasEffects() const;

  /// The block that holds it; null until it is inserted.
  Block* parent() const { return parent_; }
  /// It is no statement, but the holder of its parent's outputs.
  bool isTerminator() const;

  auto operands() const { return llvm::make_pointee_range(operands_); }
  /// The first value passed to `param`; null if there is none.
  Value* operand(std::string_view param) const;
  /// Every value passed to `param`, in order.
  Values operandList(std::string_view param) const;
  Operand& addOperand(std::string param, Value* value);
  /// Replaces the first value passed to `param`, or adds one.
  void setOperand(std::string_view param, Value* value);
  void removeOperand(std::string_view param);

  auto results() const { return llvm::make_pointee_range(results_); }
  std::size_t resultCount() const { return results_.size(); }
  Value* result(std::size_t index = 0) const { return results_[index].get(); }
  Value* addResult(std::string name, Type type, Location location = {});

  auto blocks() const { return llvm::make_pointee_range(blocks_); }
  std::size_t blockCount() const { return blocks_.size(); }
  Block& block(std::size_t index) const { return *blocks_[index]; }
  Block& addBlock();

 private:
  friend class Block;

  std::string name_;
  const OpDef* def_;
  Op kind_;
  Block* parent_ = nullptr;
  llvm::SmallVector<std::unique_ptr<Value>, 1> results_;
  llvm::SmallVector<std::unique_ptr<Operand>, 3> operands_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

/// Parameters, operations in order, and outputs. It owns them all. Its operations may use the
/// values of enclosing blocks.
class Block {
 public:
  explicit Block(Operation* parent = nullptr);
  Block(const Block&) = delete;
  ~Block();

  /// The op that holds it; null for the body of a function.
  Operation* parent() const { return parent_; }

  auto params() const { return llvm::make_pointee_range(params_); }
  std::size_t paramCount() const { return params_.size(); }
  Value* param(std::size_t index) const { return params_[index].get(); }
  Value* addParam(std::string name, Type type, Location location = {});
  /// Nothing uses it.
  void removeParam(const Value& param);

  auto begin() { return ops_.begin(); }
  auto end() { return ops_.end(); }
  auto begin() const { return ops_.begin(); }
  auto end() const { return ops_.end(); }
  auto rbegin() { return ops_.rbegin(); }
  auto rend() { return ops_.rend(); }

  /// Inserts `op` before `position`, which is an op of this block or its terminator.
  Operation& insert(Operation& position, std::unique_ptr<Operation> op);
  Operation& append(std::unique_ptr<Operation> op) { return insert(terminator_, std::move(op)); }
  /// Takes `op` out, with its uses intact. Dropping the result destroys it.
  std::unique_ptr<Operation> remove(Operation& op);
  /// The op after `op`, or the terminator.
  Operation& next(Operation& op);
  /// The first op, or the terminator.
  Operation& front() { return ops_.empty() ? terminator_ : ops_.front(); }

  /// The user of the outputs. It is not among the operations.
  Operation& terminator() { return terminator_; }
  const Operation& terminator() const { return terminator_; }
  auto outputs() const { return terminator_.operands(); }
  Operand& addOutput(std::string name, Value* value) {
    return terminator_.addOperand(std::move(name), value);
  }

  /// Visits each operation, then those of its blocks. `visit` may insert before the op it is given,
  /// and may remove none after it.
  void walk(llvm::function_ref<void(Operation&)> visit);
  void walk(llvm::function_ref<void(const Operation&)> visit) const;

 private:
  Operation* parent_;
  std::vector<std::unique_ptr<Value>> params_;
  llvm::simple_ilist<Operation> ops_;
  Operation terminator_;
};

}  // namespace milane::ir
