#include "grammar/text/shorthand.h"

#include <algorithm>
#include <vector>

#include "ir/eval/known_values.h"
#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/schema/signature.h"

namespace milane::grammar {
namespace {

using ir::Operation;
using ir::Value;

bool isMatrix(const Value* value) {
  return value && value->type.isTensor() && value->rank() == 4 && ir::isStatic(value->shape()) &&
         value->shape()[0] == 1 && value->shape()[2] == 1;
}

bool isWellTyped(const Operation& op) {
  try {
    ir::StaticCall call(op);
    checkSignature(call);
    return compatible(call.infer().front(), op.result()->type);
  } catch (const Error&) {
    return false;
  }
}

bool isShortProduct(const Operation& op) {
  if (!op.is(ir::Op::matmul) || op.resultCount() != 1 || op.blockCount() != 0) return false;
  // Flags must be literal: nothing has been verified, so nothing may be evaluated.
  const bool isPlain = std::ranges::all_of(op.operands(), [](const ir::Operand& operand) {
    if (operand.param == "x" || operand.param == "y") return isMatrix(operand.value());
    return operand.value() && operand.value()->constant();
  });
  return isPlain && op.operand("x") && op.operand("y") && !isWellTyped(op);
}

/// Expands the products of one function. It names new values itself, since `settleNames` would
/// also mend the user's clashing names before the verifier could report them.
class Expander {
 public:
  explicit Expander(ir::Function& function) : opset_(function.opset) {
    const auto claimParams = [&](const ir::Block& block) {
      for (const Value& param : block.params()) names_.claim(param.name);
    };
    claimParams(function.body);
    function.body.walk([&](Operation& op) {
      for (const Value& result : op.results()) names_.claim(result.name);
      for (const ir::Block& block : op.blocks()) claimParams(block);
    });
  }

  /// Replaces `op`, or throws Error and leaves it in place.
  void expand(Operation& op) {
    Value& declared = *op.result();
    ir::OpBuilder builder(op.opset.value_or(opset_), op);
    builder.location = op.location;

    std::vector<ir::NamedArgument> arguments;
    for (const ir::Operand& operand : op.operands()) {
      Value* value = operand.value();
      if (operand.param == "x" || operand.param == "y") {
        value = builder.reshape(value, {1, 1, value->shape()[1], value->shape()[3]});
        if (value != operand.value()) name(*value, declared, operand.param);
      }
      arguments.emplace_back(operand.param, value);
    }
    // Apple's compiler fills in no defaults.
    for (const char* flag : {"transpose_x", "transpose_y"}) {
      if (!op.operand(flag)) arguments.emplace_back(flag, false);
    }
    Operation& matmul = builder.createOp(ir::Op::matmul, arguments);
    matmul.opset = op.opset;
    matmul.attributes = op.attributes;
    Value* product = matmul.result();
    name(*product, declared, "product");
    Value* result = builder.reshape(product, {1, product->shape()[2], 1, product->shape()[3]});
    if (!compatible(result->type, declared.type)) {
      fail(declared.location, Code::resultType, "'{}' is declared as {}, but matmul gives {}",
           declared.name, declared.type, result->type);
    }

    result->name = declared.name;
    result->location = declared.location;
    declared.replaceAllUsesWith(result);
    op.parent()->remove(op);
  }

 private:
  void name(Value& step, const Value& result, std::string_view role) {
    step.name = names_.fresh(fmt::format("{}_{}", result.name, role));
  }

  ir::Opset opset_;
  ir::NamePool names_;
};

}  // namespace

void outputUnusedResults(ir::Block& body) {
  for (Operation& op : body) {
    for (Value& result : op.results()) {
      if (result.isUnused() && !op.isInline) {
        body.addOutput(result.name, &result).location = result.location;
      }
    }
  }
}

void expandShorthand(ir::Module& module, Diagnostics& diagnostics) {
  Location firstProduct;
  for (const auto& function : module.functions) {
    std::vector<Operation*> products;
    function->body.walk([&](Operation& op) {
      if (isShortProduct(op)) products.push_back(&op);
    });
    Expander expander(*function);
    for (Operation* op : products) {
      firstProduct = firstProduct.orElse(op->location);
      try {
        expander.expand(*op);
      } catch (const Error& error) {
        diagnostics.add(error);
        op->setOperand("x", nullptr);  // The verifier would report it again.
      }
    }
  }
  diagnostics
      .warning(firstProduct.orElse(module.location), Code::shorthand,
               "this file has no 'program' header, so it is read as shorthand{}",
               firstProduct ? ", where matmul takes [1, R, 1, C] for an R x C matrix" : "")
      .fix = "`milane fmt` prints the full MIL, which is what Apple's compiler takes";
}

}  // namespace milane::grammar
