#include "fuzz/harness/rehearsal.h"

#include <algorithm>

#include <llvm/ADT/DenseMap.h>

#include "harness/checks.h"
#include "ir/ports.h"
#include "ir/schema/call.h"
#include "ir/schema/signature.h"

namespace milane::fuzz {
namespace {

using namespace ir;

constexpr int64_t mostElements = 2048;
constexpr int mostSteps = 200;

struct TooCostly {};

/// An empty axis counts as 1, since a kernel may still loop over the others.
void requireSmall(Shape shape) {
  for (int64_t& size : shape) size = std::max<int64_t>(size, 1);
  if (elementCount(shape) > mostElements) throw TooCostly{};
}

class Rehearsal : public Environment {
 public:
  Type typeOf(const Value& value) override {
    return value.type.isTensor() ? Type::of(std::get<Tensor>(*datumOf(value))) : value.type;
  }

  std::optional<Datum> datumOf(const Value& value) override {
    if (!value.producer("const")) return data_.lookup(&value);
    if (!value.constant()) fail({}, Code::weightsNotLoaded, "a constant has no data");
    requireSmall(value.constant()->shape());
    return *value.constant();
  }

  Data runBlock(const Block& block, Data arguments) override {
    takeStep();
    for (std::size_t i = 0; i < arguments.size(); ++i) bind(*block.param(i), arguments[i]);
    for (const Operation& op : block) {
      if (!op.is("const")) runOp(op);
    }
    Data outputs;
    for (const Operand& output : block.outputs()) outputs.push_back(*datumOf(*output.value()));
    return outputs;
  }

 private:
  void takeStep() {
    if (++steps_ > mostSteps) throw TooCostly{};
  }

  void bind(const Value& value, const Datum& datum) {
    const auto* tensor = std::get_if<Tensor>(&datum);
    if (tensor && !compatible(tensor->shape(), value.shape())) {
      fail({}, Code::resultType, "a value has not the declared shape");
    }
    data_[&value] = datum;
  }

  void runOp(const Operation& op) {
    takeStep();
    Call call(op, *this);
    checkChoices(call);
    for (const Type& type : call.infer()) {
      requireSmall(type.shape);
      if (type.kind() != TypeKind::list) continue;
      // A list's type does not say how long it grows.
      for (const char* param : {"init_length", "index", "indices"}) {
        if (!call.has(param)) continue;
        for (const int64_t length : call.integers(param)) requireSmall({length});
      }
    }
    const Data results = call.evaluate();
    if (results.size() != op.resultCount()) fail({}, Code::resultCount, "wrong number of results");
    for (std::size_t i = 0; i < results.size(); ++i) bind(*op.result(i), results[i]);
  }

  llvm::DenseMap<const Value*, Datum> data_;
  int steps_ = 0;
};

}  // namespace

std::optional<Tensors> cheapInputs(const Function& function) try {
  const std::vector<Port> ports = inputPorts(function);
  for (Port port : ports) {
    std::ranges::replace(port.shape, unknownSize, 3);
    requireSmall(port.shape);
  }
  Tensors inputs = test::seededInputs(ports);
  Data arguments;
  for (const Value& param : function.body.params()) {
    const Tensor& tensor = inputs.at(param.name);
    const bool isState = param.type.kind() == TypeKind::state;
    arguments.push_back(isState ? Datum(State{std::make_shared<Tensor>(tensor)}) : tensor);
  }
  try {
    Rehearsal().runBlock(function.body, std::move(arguments));
  } catch (const Error&) {
    return inputs;  // The interpreter stops at the same op.
  }
  return inputs;
} catch (const TooCostly&) {
  return std::nullopt;
}

}  // namespace milane::fuzz
