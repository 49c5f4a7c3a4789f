#include "codegen/package/classifier.h"

#include "codegen/package/program_encoder.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::codegen {
namespace {

using namespace ir;

/// Passes may have given one of the names that `classify` defines to another value.
void requireFreeNames(const Function& function, const formats::Classification& classes) {
  function.body.walk([&](const Operation& op) {
    for (const Value& result : op.results()) {
      if (!classes.gives(result.name)) continue;
      fail(result.location, Code::redefinition, "'{}' also names an output of the classifier",
           result.name);
    }
  });
}

}  // namespace

formats::ModelFile sourceOfCompiled(const formats::CompiledDescription& compiled,
                                    const Module& module) {
  formats::ModelFile source = compiled.file;
  const proto::Description& description = source.description;
  if (description.predicted_label().empty()) return source;
  const Type text(DType::string, {});
  const std::vector<std::string> labels = compiled.labels();
  Literal classes{Type::list(text, std::ssize(labels))};
  for (const std::string& label : labels)
    classes.members.push_back(Literal::of(stringTensor(label)));

  const Function& function = module.function();
  const auto outputs = function.body.outputs();
  const auto probabilities =
      llvm::find_if(outputs, [&](const Operand& each) { return compiled.classifies(each.param); });
  if (probabilities == outputs.end()) {
    fail(compiled.location, Code::unreadableFile,
         "the classifier's probabilities are none of the program's outputs");
  }
  Module ending;
  Block& body = ending.addFunction("main", function.opset).body;
  auto op = std::make_unique<Operation>("classify", nullptr, Location());
  op->addOperand("probabilities",
                 body.addParam(probabilities->param, probabilities->value()->type));
  op->addOperand("classes", body.append(Operation::makeConstant(std::move(classes))).result());
  op->addResult(description.predicted_label(), text);
  const std::string& all = description.predicted_probabilities();
  op->addResult(all.empty() ? description.predicted_label() + "_probs" : all,
                Type::dict(text, {DType::fp64, {}}));
  body.append(std::move(op));
  *source.model.mutable_program() = encodeProgram(ending).program();
  proto::Function& encoded =
      *source.model.mutable_program()->mutable_functions(0)->mutable_function();
  for (const proto::Feature& output : description.outputs()) {
    encoded.mutable_bodies(0)->mutable_block()->add_outputs(output.name());
  }
  return source;
}

void restoreClassifier(const Function& function, const proto::Block& source,
                       const formats::Classification& classes, proto::Block& body) {
  requireFreeNames(function, classes);
  proto::Operation& op = *body.add_ops() = *classes.op;
  // Labels that had a statement of their own were dropped as unused.
  for (proto::Argument& argument : *op.mutable_arguments()) {
    if (argument.param() != "classes" || argument.passed().items_size() != 1) continue;
    proto::Binding& labels = *argument.mutable_passed()->mutable_items(0);
    for (const proto::Operation& other : source.ops()) {
      if (other.results_size() != 1 || other.results(0).name() != labels.name()) continue;
      for (const proto::Attribute& attribute : other.attributes()) {
        if (attribute.name() == "val") *labels.mutable_literal() = attribute.literal();
      }
    }
  }
  *body.mutable_outputs() = source.outputs();
}

}  // namespace milane::codegen
