#include "passes/cpu_form.h"

#include "harness/checks.h"
#include "harness/onnx_files.h"
#include "harness/scratch.h"
#include "ir/eval/interpreter.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "milane/read.h"
#include "passes/verify/seeded_inputs.h"

namespace milane::test {
namespace {

using namespace ir;

TEST(CpuForm, FusesOnnxButCopiesNoWeight) {
  const Scratch scratch;
  OnnxGraph graph;
  graph.input("x", fp32, {3, 300})
      .weight("w", seededTensor(fp32, {300, 400}, 1))
      .weight("b", seededTensor(fp32, {400}, 2))
      .weight("k", scalarTensor(fp32, 3))
      .node("MatMul", {"x", "w"}, {"product"})
      .node("Add", {"product", "b"}, {"sum"})
      .node("Mul", {"sum", "k"}, {"y"})
      .output("y");
  const Program program = load(scratch.write("m.onnx", graph.bytes()));
  const Function& source = program.module().function();
  const std::unique_ptr<Module> form = passes::cpuForm(program.module());
  const auto weightOf = [](const Function& function, Op kind, std::string_view param) {
    const void* place = nullptr;
    for (const Operation& op : function.body) {
      if (op.is(kind)) place = sourceOf(*op.operand(param)->constant());
    }
    return place;
  };
  EXPECT_EQ(weightOf(form->function(), Op::linear, "weight"), weightOf(source, Op::matmul, "y"));
  EXPECT_TRUE(form->function().body.rbegin()->is(Op::mul));
  const Tensors inputs{{"x", seededTensor(fp32, {3, 300}, 3)}};
  EXPECT_TRUE(isClose(Interpreter(form->function()).run(inputs).at("y"),
                      Interpreter(source).run(inputs).at("y"), 1e-5));
}

}  // namespace
}  // namespace milane::test
