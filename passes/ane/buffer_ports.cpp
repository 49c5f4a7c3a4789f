// Before:  main(tensor x) { y = f(x); } -> (y)
// After:   main(tensor_buffer x) {
//              x_tensor = tensor_buffer_to_tensor<ios17>(input = x);
//              y_tensor = f(x_tensor);
//              y = tensor_to_tensor_buffer<ios17>(input = y_tensor, interleave_factors, strides);
//          } -> (y)
#include "passes/ane/buffer_ports.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"
#include "ir/op_builder.h"
#include "passes/pass_manager.h"

namespace milane::passes {
namespace {

/// The conversions name their own opset, so the function may have an older one.
constexpr Opset conversionOpset = Opset::ios17;

bool hasStrides(const Value& port) { return port.type.isTensor() && port.rank() > 0; }

Value* convert(Operation& position, Op kind, std::initializer_list<NamedArgument> arguments) {
  OpBuilder builder(conversionOpset, position);
  builder.moveBefore(position);
  Value* result = builder.create(kind, arguments);
  result->producer()->opset = conversionOpset;
  return result;
}

}  // namespace

void useBufferPorts(Module& step, llvm::function_ref<Type(const Type&)> bufferFor) {
  Block& body = step.function().body;
  NamePool names;
  for (const Value& input : body.params()) names.claim(input.name);
  for (const Operation& op : body) {
    for (const Value& result : op.results()) names.claim(result.name);
  }

  Operation& first = body.front();
  for (Value& input : body.params()) {
    if (!hasStrides(input)) continue;
    const auto uses = llvm::to_vector(llvm::make_pointer_range(input.uses()));
    input.type = bufferFor(input.type);
    Value* tensor = convert(first, Op::tensor_buffer_to_tensor, {{"input", &input}});
    tensor->name = names.fresh(input.name + "_tensor");
    for (Operand* use : uses) {
      // An input that is also an output is the right buffer already.
      if (!use->user().isTerminator()) use->set(tensor);
    }
  }

  for (Operand& output : body.outputs()) {
    Value* tensor = output.value();
    if (!hasStrides(*tensor)) continue;
    const Type buffer = bufferFor(tensor->type);
    tensor->name = names.fresh(output.param + "_tensor");
    output.set(convert(body.terminator(), Op::tensor_to_tensor_buffer,
                       {{"input", tensor},
                        {"interleave_factors", buffer.interleave()},
                        {"strides", buffer.strides()}}));
  }
  finish(step);
}

}  // namespace milane::passes
