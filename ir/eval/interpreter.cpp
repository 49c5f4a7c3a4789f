#include "ir/eval/interpreter.h"

#include "ir/eval/exact_integers.h"
#include "ir/ports.h"
#include "ir/schema/call.h"
#include "ir/schema/signature.h"
#include "ir/tensor/deferred.h"
#include "support/interruption.h"

namespace milane::ir {
namespace {

/// Kernels and tensors raise some errors, such as running out of memory, with no place to name.
[[noreturn]] void rethrowAt(const Error& error, const Location& location) {
  std::vector<Diagnostic> diagnostics = error.diagnostics();
  for (Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.position.file.empty()) diagnostic.position = location.position();
  }
  throw Error(std::move(diagnostics));
}

const Tensor& constantOf(const Value& value) {
  if (const Tensor* tensor = value.constant()) return *tensor;
  fail(value.location, Code::weightsNotLoaded,
       "this constant is needed, but the program was read without its weights");
}

/// `linear` reads its weight either way round, so a transposed copy would only take memory.
bool needsNoTurning(const Value& constant) {
  if (!constant.hasOneUse()) return false;
  const Operand& use = constant.uses().front();
  return use.user().is(Op::linear) && use.param == "weight" && untransposed(*constant.constant());
}

}  // namespace

Interpreter::Run::Run(const Interpreter& interpreter, const Tensors& inputs, Arithmetic& arithmetic,
                      Observer observe)
    : interpreter_(interpreter), arithmetic_(arithmetic), observe_(std::move(observe)) {
  std::vector<Port> ports = interpreter.inputs_;
  for (Port& port : ports) port.dtype = arithmetic.heldAs(port.dtype);
  Tensors conformed = conformInputs(ports, inputs, interpreter.function_.location);
  for (const Value& input : interpreter.function_.body.params()) {
    Tensor& tensor = conformed.at(input.name);
    if (input.type.kind() == TypeKind::state) {
      states_.emplace_back(input.name, State{std::make_shared<Tensor>(std::move(tensor))});
      bind(input, states_.back().second);
    } else {
      bind(input, std::move(tensor));
    }
  }
}

Type Interpreter::Run::typeOf(const Value& value) {
  Type type = value.type;
  if (type.isTensor()) {
    const auto entry = data_.find(&value);
    type = Type::of(entry == data_.end() ? constantOf(value) : std::get<Tensor>(entry->second));
  }
  type.dtype = heldAs(type.dtype);
  return type;
}

std::optional<Datum> Interpreter::Run::datumOf(const Value& value) {
  const auto entry = data_.find(&value);
  if (entry != data_.end()) return entry->second;
  const Tensor& constant = constantOf(value);
  if (const DType held = heldAs(constant.dtype()); held != constant.dtype())
    return constant.to(held);
  if (!Deferred::of(constant)) return constant;
  if (!arithmetic_.keepsWeights()) return evaluated(constant);
  return needsNoTurning(value) ? constant : Deferred::kept(constant);
}

Data Interpreter::Run::runBlock(const Block& block, Data arguments) {
  arithmetic_.enter(block);
  for (std::size_t i = 0; i < arguments.size(); ++i) bind(*block.param(i), std::move(arguments[i]));
  for (const Operation& op : block) {
    execute(op);
    release(op);
  }
  Data outputs;
  for (const Operand& output : block.outputs()) outputs.push_back(*datumOf(*output.value()));
  return outputs;
}

void Interpreter::Run::bind(const Value& value, Datum datum) {
  const auto* tensor = std::get_if<Tensor>(&datum);
  if (tensor && !compatible(tensor->shape(), value.shape())) {
    fail(value.location, Code::resultType, "'{}' is declared as {}, but this run gives it shape {}",
         value.name, value.type, shapeText(tensor->shape()));
  }
  data_[&value] = std::move(datum);
}

void Interpreter::Run::execute(const Operation& op) {
  if (op.is(Op::const_)) return;
  pollInterruption();
  Data results;
  try {
    Call call(op, *this);
    checkChoices(call);
    const auto table = arithmetic_.keepsWeights() ? interpreter_.tables_.lookup(&op) : nullptr;
    if (table) std::call_once(table->isExpanded, [&] { table->results = call.evaluate(); });
    const bool isExact = interpreter_.integers_ == Integers::exact && mayOverflow(op);
    results = table ? table->results : isExact ? evaluateExactly(call) : arithmetic_.evaluate(call);
  } catch (const Error& error) {
    rethrowAt(error, op.location);
  }
  if (results.size() != op.resultCount()) {
    fail(op.location, Code::resultCount, "{} gives {} in this run, but the statement has {}",
         op.name(), countOf(std::ssize(results), "result"), op.resultCount());
  }
  if (observe_) observe_(op, results);
  for (std::size_t i = 0; i < results.size(); ++i) bind(*op.result(i), std::move(results[i]));
}

void Interpreter::Run::release(const Operation& op) {
  const auto dead = interpreter_.lastUses_.find(&op);
  if (dead == interpreter_.lastUses_.end()) return;
  for (const Value* value : dead->second) data_.erase(value);
}

Tensors Interpreter::Run::outputs() {
  Tensors outputs;
  for (const Operand& output : interpreter_.function_.body.outputs()) {
    outputs[output.param] = std::get<Tensor>(*datumOf(*output.value()));
  }
  for (const auto& [name, state] : states_) outputs[name] = *state.cell;
  return outputs;
}

Interpreter::Interpreter(const Function& function, Integers integers)
    : function_(function), integers_(integers), inputs_(inputPorts(function)) {
  function.body.walk([&](const Operation& op) {
    if (!op.def()) fail(op.location, Code::cannotRun, "cannot run unknown op '{}'", op.name());
    const Operation* table = op.is(Op::gather) ? op.operand("x")->producer() : nullptr;
    if (table && table->def()->isCompressed) tables_[table] = std::make_shared<Table>();
  });
  const auto requireTensor = [](const Value& value, bool mayBeState) {
    const TypeKind kind = value.type.kind();
    if (kind == TypeKind::tensor || kind == TypeKind::buffer) return;
    if (kind == TypeKind::state && mayBeState) return;
    fail(value.location, Code::cannotRun, "cannot pass '{}' in or out of a run: it is {}",
         value.name, value.type);
  };
  for (const Value& input : function.body.params()) requireTensor(input, true);
  for (const Operand& output : function.body.outputs()) requireTensor(*output.value(), false);
  std::vector<const Value*> none;
  findLastUses(function.body, none);
}

void Interpreter::findLastUses(const Block& block, std::vector<const Value*>& usedFromOutside) {
  llvm::DenseMap<const Value*, const Operation*> lastUser;
  for (const Value& param : block.params()) lastUser[&param] = &block.terminator();
  std::vector<const Value*> used;
  const auto noteUses = [&](const Operation& op) {
    used.clear();
    for (const Operand& operand : op.operands()) used.push_back(operand.value());
    for (const Block& nested : op.blocks()) findLastUses(nested, used);
    for (const Value* value : used) {
      if (value->producer(Op::const_)) continue;
      const auto local = lastUser.find(value);
      if (local == lastUser.end()) {
        usedFromOutside.push_back(value);
      } else {
        local->second = &op;
      }
    }
  };
  for (const Operation& op : block) {
    if (op.is(Op::const_)) continue;
    noteUses(op);
    for (const Value& result : op.results()) lastUser[&result] = &op;
  }
  noteUses(block.terminator());
  for (const auto& [value, user] : lastUser) lastUses_[user].push_back(value);
}

Tensors Interpreter::run(const Tensors& inputs, Arithmetic& arithmetic,
                         const Observer& observe) const {
  Run run(*this, inputs, arithmetic, observe);
  run.runBlock(function_.body, {});
  return run.outputs();
}

Tensors Interpreter::run(const Tensors& inputs, const Observer& observe) const {
  Arithmetic declared;
  return run(inputs, declared, observe);
}

}  // namespace milane::ir
