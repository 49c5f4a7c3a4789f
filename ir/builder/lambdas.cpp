// Running the user's lambdas: scopes, the blocks of control flow, and taking back what one did
// before it threw.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ir/builder/graph_builder.h"
#include "ir/schema/signature.h"
#include "support/diagnostics.h"
#include "support/on_exit.h"

namespace milane::ir {

GraphBuilder::Mark GraphBuilder::mark() const {
  Block& block = *open_.back();
  return {block.begin() == block.end() ? nullptr : &*block.rbegin(), function_.body.paramCount(),
          static_cast<std::size_t>(llvm::size(function_.body.outputs()))};
}

void GraphBuilder::discard(std::unique_ptr<Operation> op) {
  // What stays must have no user among the discarded.
  const auto detach = [](Operation& user) {
    for (Operand& operand : user.operands()) operand.set(nullptr);
    for (Block& block : user.blocks()) {
      for (Operand& output : block.outputs()) output.set(nullptr);
    }
  };
  detach(*op);
  for (Block& block : op->blocks()) block.walk(llvm::function_ref<void(Operation&)>(detach));
  discarded_.append(std::move(op));
}

void GraphBuilder::rollBack(const Mark& mark) {
  Block& body = function_.body;
  while (this->mark().outputs > mark.outputs) {
    const std::string name = std::prev(body.outputs().end())->param;
    body.terminator().removeOperand(name);
    portNames_.erase(name);
  }
  for (std::size_t i = mark.inputs; i < body.paramCount(); ++i) {
    if (homes_.try_emplace(body.param(i), &discarded_).second)
      portNames_.erase(body.param(i)->name);
  }
  Block& block = *open_.back();
  while (this->mark().last != mark.last) discard(block.remove(*block.rbegin()));
}

void GraphBuilder::atomically(llvm::function_ref<void()> change) {
  std::vector<Mark> marks;
  marks.reserve(shared_.functions.size());
  for (const auto& function : shared_.functions) marks.push_back(function->mark());
  std::vector<Renaming>& renamings = shared_.renamings;
  const std::size_t earlier = renamings.size();
  ++shared_.attempts;
  const OnExit finish([&] {
    if (--shared_.attempts == 0) renamings.clear();
  });
  try {
    change();
  } catch (...) {
    marks.resize(shared_.functions.size());
    for (std::size_t i = 0; i < marks.size(); ++i) shared_.functions[i]->rollBack(marks[i]);
    for (; renamings.size() > earlier; renamings.pop_back()) {
      Renaming& before = renamings.back();
      before.value->name = std::move(before.name);
      before.value->producer()->isInline = before.wasInline;
    }
    throw;
  }
}

void GraphBuilder::scope(std::string_view name, llvm::function_ref<void()> body,
                         std::optional<Where> caller) {
  const std::string longer = name.empty() ? prefix_ : fmt::format("{}{}_", prefix_, name);
  const llvm::SaveAndRestore<std::string> prefix(prefix_, longer);
  const llvm::SaveAndRestore<std::optional<Where>> outermost(caller_, caller_ ? caller_ : caller);
  atomically(body);
}

void GraphBuilder::fillBlock(Block& block, BlockBody body, const Location& location) {
  // A level takes two brackets in the text, which must stay readable, and its ops take more.
  constexpr int deepest = limits::nesting / 4;
  if (std::ssize(open_) > deepest) {
    fail(location, Code::limitExceeded, "blocks are nested deeper than the limit of {}", deepest);
  }
  open_.push_back(&block);
  const OnExit close([&] { open_.pop_back(); });
  Handles params;
  for (Value& param : block.params()) {
    homes_[&param] = &block;
    params.push_back(wrap(param));
  }
  const Handles results = body(params);
  if (results.empty()) {
    fail(location, Code::badBlock, "{}: a lambda must return a Value, but returns none",
         block.parent()->name());
  }
  for (const Handle& result : results) block.addOutput({}, &own(result, location));
}

GraphBuilder::Handles GraphBuilder::opWithBlocks(std::string_view name, std::string_view param,
                                                 const Handles& operands, bool passesOperands,
                                                 BlockBody first, BlockBody second, Where where) {
  const Location location = locate(where);
  auto op = std::make_unique<Operation>(std::string(name), function_.opset, location);
  for (const Handle& operand : operands)
    op->addOperand(std::string(param), &own(operand, location));
  try {
    atomically([&] {
      for (const BlockBody body : {first, second}) {
        Block& block = op->addBlock();
        for (const Operand& operand : op->operands()) {
          if (passesOperands) block.addParam(prefix_ + "arg", operand.value()->type, location);
        }
        fillBlock(block, body, location);
      }
      for (Type& type : checkedResultTypes(*op)) op->addResult({}, std::move(type), location);
    });
  } catch (...) {
    discard(std::move(op));
    throw;
  }
  return wrapResults(open_.back()->append(std::move(op)));
}

}  // namespace milane::ir
