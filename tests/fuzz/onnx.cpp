// The ONNX reader. A model that it accepts must print as valid MIL.
#include "fuzz/harness/target.h"
#include "generated/onnx.pb.h"
#include "grammar/onnx/operators.h"
#include "harness/checks.h"
#include "harness/onnx_files.h"
#include "harness/scratch.h"
#include "milane/read.h"
#include "milane/write.h"

namespace milane::fuzz {
namespace {

using test::OnnxGraph;

bool readOnnxFile(std::string_view input) {
  static const test::Scratch scratch;
  static const auto data = scratch.write("data", std::string(64, '\1'));
  std::optional<Program> program;
  try {
    program = load(scratch.write("m.onnx", input));
  } catch (const Error& error) {
    require(error.diagnostics().front().code != "internal", "{}", error.what());
    return false;
  }
  parse(toMil(*program), "m.mil", {.checks = Checks::types, .onWarning = [](const Diagnostic&) {}});
  return true;
}

/// Values of many kinds, for nodes to choose from.
OnnxGraph withOperands() {
  return OnnxGraph()
      .input("x", fp32, {1, 2, 4, 4})
      .input("v", fp32, {"n", 2, 4})
      .input("i", DType::int64, {2})
      .input("c", boolean, {})
      .weight("w", test::seededTensor(fp32, {2, 2, 1, 1}, 1))
      .weight("q", Tensor({4, 4}, std::vector<uint8_t>(16, 3)))
      .weight("s", Tensor({}, std::vector{2.f}))
      .integers("k", {1})
      .integers("l", {0, -1, 2, INT64_MAX})
      .external("e", {2}, "data", 8)
      .output("y");
}

std::vector<std::string> onnxSeeds() {
  const OnnxGraph branch = OnnxGraph().node("Neg", {"x"}, {"t"}).output("t");
  OnnxGraph body = OnnxGraph().input("a", DType::int64, {}).input("b", boolean, {});
  body.input("d", fp32, {}).node("Concat", {"d", "d"}, {"t"}, {{"axis", 0}});
  body.output("b").output("t").output("a");
  std::vector<std::string> inputs;
  for (const OnnxGraph& graph :
       {withOperands().node("Conv", {"x", "w", "e"}, {"y"}, {{"pads", Shape{1, 0, 1, 0}}}),
        withOperands().node("MaxPool", {"x"}, {"y", "z"}, {{"kernel_shape", Shape{2, 2}}}),
        withOperands().node("Slice", {"v", "i", "i"}, {"t"}).node("Gather", {"t", "k"}, {"y"}),
        withOperands()
            .node("DequantizeLinear", {"q", "s"}, {"t"})
            .node("MatMul", {"v", "t"}, {"y"}),
        withOperands().node("Einsum", {"v", "v"}, {"y"}, {{"equation", "...ij,...kj->...ik"}}),
        withOperands().node("If", {"c"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}}),
        withOperands().node("Loop", {"k", "c", "e"}, {"y", "z"}, {{"body", body}}),
        withOperands()
            .function("F", OnnxGraph().input("x", fp32, {}).node("Exp", {"x"}, {"y"}).output("y"))
            .node("local:F", {"v"}, {"y"})}) {
    inputs.push_back(graph.bytes());
  }
  return inputs;
}

/// Changes the operator, an input or an attribute of one node.
void mutateNode(std::string& input, Random& random) {
  onnx_proto::Model model;
  if (!model.ParseFromString(input) || model.graph().nodes().empty()) return;
  const auto below = [&](std::size_t count) { return static_cast<int>(random() % count); };
  onnx_proto::Node& node = *model.mutable_graph()->mutable_nodes(below(model.graph().nodes_size()));
  const std::string operand(1, "xvicwqskle"[below(10)]);
  constexpr const char* names[] = {"axis", "axes",  "kernel_shape", "strides",     "pads",
                                   "to",   "group", "perm",         "hidden_size", "blocksize"};
  switch (below(5)) {
    case 0: {
      const auto& all = grammar::onnx::allOperators();
      const grammar::onnx::Operator& chosen = all[below(all.size())];
      node.set_op(std::string(chosen.name));
      node.set_domain(std::string(chosen.domain));
      node.clear_attributes();
      break;
    }
    case 1: node.add_inputs(operand); break;
    case 2:
      if (!node.inputs().empty()) node.set_inputs(below(node.inputs_size()), operand);
      break;
    case 3:
      if (!node.inputs().empty()) node.mutable_inputs()->RemoveLast();
      break;
    default: {
      onnx_proto::Attribute& attribute = *node.add_attributes();
      attribute.set_name(names[below(std::size(names))]);
      attribute.set_kind(below(2) ? 2 : 7);
      attribute.set_integer(below(9) - 2);
      for (int left = below(5); left > 0; --left) attribute.add_integers(below(6) - 1);
    }
  }
  input = model.SerializeAsString();
}

}  // namespace

const Target target{.seeds = onnxSeeds, .run = readOnnxFile, .mutate = mutateNode};

}  // namespace milane::fuzz
