// Branches and loops.
#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"
#include "ir/schema/signature.h"

namespace milane::grammar::onnx {
namespace {

/// Makes an op with blocks, which is in its place from the start so that their values stay alive.
Operation& startOp(Emitter& emitter, const std::string& name) {
  return emitter.insert(std::make_unique<Operation>(name, emitter.opset(), emitter.location));
}

Terms fillBlock(Emitter& emitter, Block& block, llvm::function_ref<Terms()> body) {
  Block& outer = emitter.enter(block);
  const Terms results = body();
  for (const Term& result : results) block.addOutput({}, result);
  emitter.enter(outer);
  return results;
}

Terms finishOp(Emitter& emitter, Operation& op) {
  Terms results;
  for (Type& type : checkedResultTypes(op))
    results.emplace_back(emitter, op.addResult({}, std::move(type), op.location));
  return results;
}

/// `x`, declared with a `?` wherever `other` has another size.
Term withUnknownSizes(const Term& x, const Shape& other) {
  Shape shape = x.shape();
  for (auto&& [size, theirs] : llvm::zip(shape, other)) size = size == theirs ? size : unknownSize;
  if (shape == x.shape()) return x;
  Value* copy = x.emitter().create(Op::identity, {{"x", x}});
  copy->type.shape = shape;
  return {x.emitter(), copy};
}

Term truthOf(const Term& given) { return given.reshape(Shape()).cast(boolean); }

Results branch(const Node& node) {
  node.ignore({"then_branch", "else_branch"});
  const Term condition = truthOf(node[0]);
  if (const std::optional<Tensor> known = condition.known())
    return node.graph(Elements<bool>(*known)[0] ? "then_branch" : "else_branch", {});
  Emitter& emitter = node.emitter();
  Operation& op = startOp(emitter, "cond");
  op.addOperand("pred", condition);
  const Terms first =
      fillBlock(emitter, op.addBlock(), [&] { return node.graph("then_branch", {}); });
  const Terms second =
      fillBlock(emitter, op.addBlock(), [&] { return node.graph("else_branch", {}); });
  node.require(first.size() == second.size(), "its branches give {} and {} values", first.size(),
               second.size());
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i].rank() != second[i].rank()) {
      Diagnostic error =
          makeError(emitter.location, Code::unsupportedOnnx,
                    "its branches give shapes {} and {}, and a rank must be known before the run",
                    shapeText(first[i].shape()), shapeText(second[i].shape()));
      error.fix = "if the condition depends on a size, fix the sizes of the inputs with --shape";
      fail(std::move(error));
    }
    // MIL refuses two known sizes that differ.
    for (auto&& [a, b] : llvm::zip(first[i].shape(), second[i].shape())) {
      if (compatible(a, b)) continue;
      Block& outer = emitter.enter(op.block(0));
      std::next(op.block(0).outputs().begin(), static_cast<std::ptrdiff_t>(i))
          ->set(withUnknownSizes(first[i], second[i].shape()));
      emitter.enter(outer);
      break;
    }
  }
  return finishOp(emitter, op);
}

/// A `while_loop` whose first variable counts its turns. Each turn gives the other variables' next
/// values, and then any rows to be stacked.
class Loop {
 public:
  using Body = llvm::function_ref<Terms(const Term& turn, const Terms& carried)>;
  using Condition = llvm::function_ref<Term(const Term& turn, const Terms& carried)>;

  Loop(const Node& node, Terms start)
      : node_(node), emitter_(node.emitter()), start_(std::move(start)) {}

  /// The last values of the variables, and then the stacks.
  Terms run(Condition goesOn, Body body) {
    // A size that a turn changes is unknown in every turn, which may in turn change others.
    while (!tryBody(body)) {
    }
    const std::size_t carried = start_.size();
    Block& outer = emitter_.block();
    Terms variables{emitter_.term(scalarTensor(int32, 0))};
    llvm::append_range(variables, start_);
    Block& turn = loop_->block(1);
    for (const Term& row : rows_) {
      variables.push_back(emptyListOf(row));
      Value* list = turn.addParam({}, variables.back()->type, emitter_.location);
      emitter_.enter(turn);
      turn.addOutput({}, emitter_.make(Op::list_write,
                                       {{"ls", list}, {"index", turn.param(0)}, {"value", row}}));
      emitter_.enter(outer);
    }
    Operation& loop = outer.append(outer.remove(*loop_));
    Terms params;
    for (const Term& variable : variables) {
      loop.addOperand("loop_vars", variable);
      params.emplace_back(emitter_, loop.block(0).addParam({}, variable->type, loop.location));
    }
    fillBlock(emitter_, loop.block(0),
              [&] { return Terms{goesOn(params[0], {params.begin() + 1, params.end()})}; });
    Terms results = finishOp(emitter_, loop);
    for (Term& list : llvm::drop_begin(results, 1 + carried))
      list = emitter_.make(Op::list_gather, {{"ls", list}, {"indices", countTo(results[0])}});
    return Terms(results.begin() + 1, results.end());
  }

 private:
  bool tryBody(Body body) {
    loop_ = &startOp(emitter_, "while_loop");
    loop_->addBlock();
    Block& block = loop_->addBlock();
    const Term turn(emitter_, block.addParam({}, {int32, {}}, loop_->location));
    Terms carried;
    for (const Term& value : start_)
      carried.emplace_back(emitter_, block.addParam({}, value->type, loop_->location));
    const Terms given = fillBlock(emitter_, block, [&] {
      Terms results = body(turn, carried);
      node_.require(results.size() >= carried.size(), "its body gives too few values");
      rows_.assign(results.begin() + std::ssize(carried), results.end());
      results.resize(carried.size());
      results.insert(results.begin(), turn + 1);
      return results;
    });
    bool isSettled = true;
    for (auto&& [value, next] : llvm::zip(start_, llvm::drop_begin(given))) {
      if (value.rank() != next.rank()) node_.refuse("a loop that changes the rank of a variable");
      const Term wider = withUnknownSizes(value, next.shape());
      isSettled &= wider.shape() == value.shape();
      value = wider;
    }
    return isSettled;
  }

  Term emptyListOf(const Term& row) const {
    Arguments arguments{
        {"init_length", 0}, {"dtype", toString(row.dtype())}, {"elem_shape", intsTensor({})}};
    for (const int64_t size : row.shape())
      arguments.emplace_back("elem_shape", size == unknownSize
                                               ? stringTensor("size")
                                               : scalarTensor(int32, static_cast<double>(size)));
    if (row.rank() > 0) arguments.erase(arguments.begin() + 2);
    return emitter_.make(Op::make_list, arguments);
  }

  const Node& node_;
  Emitter& emitter_;
  Terms start_, rows_;
  /// An attempt that failed stays behind with no results, and goes with the dead code.
  Operation* loop_ = nullptr;
};

Results loop(const Node& node) {
  Emitter& emitter = node.emitter();
  const Term most = node.has(0) ? node.ceiling(0).reshape(Shape()) : Term();
  Terms start = node.inputs(2);
  start.insert(start.begin(),
               node.has(1) ? truthOf(node[1]) : emitter.term(scalarTensor(boolean, 1)));
  Terms results =
      Loop(node, start)
          .run(
              [&](const Term& turn, const Terms& carried) {
                if (!most) return carried[0];
                return node.has(1) ? both(less(turn, most), carried[0]) : less(turn, most);
              },
              [&](const Term& turn, Terms arguments) {
                arguments.insert(arguments.begin(), turn);
                Terms next = node.graph("body", arguments);
                if (!next.empty()) next[0] = truthOf(next[0]);
                return next;
              });
  results.erase(results.begin());
  return results;
}

Results scan(const Node& node) {
  if (node.opset() < 9) node.refuse("the Scan of opset 8");
  const int64_t scanned = node.count("num_scan_inputs");
  node.require(scanned <= node.inputCount(), "it has fewer inputs than 'num_scan_inputs'");
  const Terms all = node.inputs();
  const Terms start(all.begin(), all.end() - scanned);
  const auto entry = [&](std::string_view name, std::size_t index) {
    const Shape list = node.integers(name);
    return index < list.size() ? list[index] : 0;
  };
  const auto turned = [](const Term& x, bool isReversed) {
    return isReversed ? x.apply(Op::reverse, {{"axes", Shape{0}}}) : x;
  };
  node.ignore({"scan_output_axes", "scan_output_directions"});
  Terms sequences;
  for (const Term& x : llvm::drop_begin(all, start.size())) {
    const std::size_t i = sequences.size();
    sequences.push_back(
        turned(x.moveAxis(entry("scan_input_axes", i), 0), entry("scan_input_directions", i)));
  }
  const Term length = sequences.front().size(0).reshape(Shape());
  Terms results = Loop(node, start)
                      .run([&](const Term& turn, const Terms&) { return less(turn, length); },
                           [&](const Term& turn, Terms arguments) {
                             for (const Term& sequence : sequences)
                               arguments.push_back(sequence.gather(0, turn));
                             return node.graph("body", arguments);
                           });
  for (std::size_t i = 0; start.size() + i < results.size(); ++i) {
    Term& stack = results[start.size() + i];
    stack =
        turned(stack, entry("scan_output_directions", i)).moveAxis(0, entry("scan_output_axes", i));
  }
  return results;
}

}  // namespace

Operators controlFlowOperators() {
  static constexpr Operator all[] = {
      {"If", branch, "Both branches must give the same ranks, unless the condition is known"},
      {"Loop", loop, "No sequences"},
      {"Scan", scan},
  };
  return all;
}

}  // namespace milane::grammar::onnx
