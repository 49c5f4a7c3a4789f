#include "passes/opset_raising.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <llvm/ADT/StringRef.h>

#include "harness/checks.h"
#include "harness/mil_files.h"
#include "ir/schema/describe.h"
#include "ir/schema/op_table.h"
#include "milane/model.h"
#include "milane/read.h"
#include "milane/write.h"
#include "passes/pass_manager.h"

namespace milane {
namespace {

using namespace ir;

/// Read back from its text, so that no op can have kept an earlier definition.
Program raisedCopy(std::unique_ptr<Module> module, Opset opset) {
  passes::raiseOpset(module->function(), opset);
  passes::finish(*module);
  module->version = Version::v1_3;
  forEachLiteral(*module, [](Literal& literal) { literal.blob.reset(); });
  return parse(toMil(Program(std::move(module))));
}

Program inIos16(std::string_view inputs, std::string_view body) {
  return parse(
      fmt::format("program(1.0) {{ func main<ios16>({}) {{ {} }} -> (y); }}", inputs, body));
}

/// The text of `program` in ios18, which must give the same numbers.
std::string raisedText(const Program& program, const Tensors& inputs) {
  const Program raised = raisedCopy(passes::workingCopy(program), Opset::ios18);
  EXPECT_EQ(raised.module().function().opset, Opset::ios18);
  EXPECT_TRUE(test::areClose(Model(raised, {.device = Device::cpu}).run(inputs),
                             Model(program, {.device = Device::cpu}).run(inputs), 0))
      << toMil(raised);
  return toMil(raised);
}

testing::AssertionResult cannotRise(const Program& program, std::string_view words) {
  return test::failsWith([&] { raisedCopy(passes::workingCopy(program), Opset::ios18); },
                         "unknown-opset", words);
}

TEST(OpsetRaising, KnowsEveryRevisionAndNoneChangesADefault) {
  for (const Op op : OpTable::ops()) {
    const auto versions = OpTable::get().versions(op);
    EXPECT_FALSE(passes::knowsRevision(*versions.front())) << toString(op);
    for (std::size_t i = 1; i < versions.size(); ++i) {
      const OpDef& later = *versions[i];
      SCOPED_TRACE(fmt::format("{} in {}", op, nameOf(later.since)));
      EXPECT_TRUE(passes::knowsRevision(later));
      EXPECT_EQ(later.blockCount, 0);
      for (const Param& param : versions[i - 1]->params) {
        const Param* same = later.param(param.name);
        EXPECT_TRUE(!same || describeDefault(*same) == describeDefault(param)) << param.name;
      }
    }
  }
}

TEST(OpsetRaising, KeepsEveryValueOfTheOpTests) {
  int count = 0;
  for (const std::string& file : test::milFilesIn("ir/ops")) {
    const Program all = load(test::projectRoot() / "tests" / file);
    for (const auto& function : all.module().functions) {
      if (function->opset >= Opset::ios18 || function->body.paramCount() > 0) continue;
      SCOPED_TRACE(file + ": " + function->name);
      std::unique_ptr<Module> module = passes::workingCopy(all, function.get());
      Block& body = module->function().body;
      bool suppresses = false;
      for (Operation& op : body) {
        suppresses |= op.is(Op::non_maximum_suppression) && function->opset < Opset::ios17;
        if (op.is(Op::const_)) continue;
        for (Value& result : op.results()) {
          if (result.type.isTensor() && !body.terminator().operand(result.name)) {
            body.addOutput(result.name, &result);
          }
        }
      }
      const Program program(std::move(module));
      if (suppresses) {
        EXPECT_TRUE(cannotRise(program, "no 'score_threshold'"));
      } else {
        raisedText(program, {});
        ++count;
      }
    }
  }
  EXPECT_GT(count, 10);
}

TEST(OpsetRaising, WrapsIndicesThatTheRunBrings) {
  const std::pair<const char*, const char*> calls[] = {
      {"tensor<fp32, [?, 3, 2]>", "gather(x = x, indices = i, axis = int32(-1))"},
      {"tensor<fp32, [3, 2]>", "gather_along_axis(x = x, indices = i)"},
      {"tensor<fp32, [3]>", "gather_nd(x = x, indices = i)"},
      {"tensor<fp32, [?, 2]>", "scatter_along_axis(data = x, indices = i, updates = u)"},
      {"tensor<fp32, [?, 2]>",
       "scatter_nd(data = x, indices = i, updates = tensor<fp32, [3]>([1, 2, 3]))"}};
  const Tensors inputs{{"x", test::seededTensor(fp32, {5, 2}, 1)},
                       {"u", test::seededTensor(fp32, {3, 2}, 2)},
                       {"i", Tensor({3, 2}, std::vector<int32_t>{-1, 0, 1, -2, -2, -1})}};
  for (const char* rows : {"5", "?"}) {
    const std::string ports = fmt::format(
        "tensor<fp32, [{}, 2]> x, tensor<int32, [3, 2]> i, tensor<fp32, [3, 2]> u", rows);
    for (const auto& [type, call] : calls) {
      const std::string text =
          raisedText(inIos16(ports, fmt::format("{} y = {};", type, call)), inputs);
      EXPECT_NE(text.find("select("), std::string::npos) << text;
    }
  }
}

TEST(OpsetRaising, WrapsAScalarIndexInsideABlock) {
  const Program program = inIos16("tensor<fp32, [?]> x, bool p", R"(
    fp32 y = cond(pred = p)
      () { fp32 a = gather(x = x, indices = int16(-2)); } -> (a)
      () { fp32 b = gather(x = x, indices = int32(0)); } -> (b);)");
  const std::string text = raisedText(
      program, {{"x", test::seededTensor(fp32, {5}, 1)}, {"p", Tensor::zeros(boolean, {})}});
  EXPECT_EQ(llvm::StringRef(text).count("select("), 1U);
  raisedText(program, {{"x", test::seededTensor(fp32, {5}, 1)},
                       {"p", Tensor({}, std::vector<int32_t>{1}).to(boolean)}});
}

TEST(OpsetRaising, AddsNoOpForIndicesThatNeedNone) {
  const Program program = inIos16("tensor<fp32, [3]> x", R"(
    tensor<int32, [3]> order = argsort(x = x);
    tensor<fp32, [3]> sorted = gather(x = x, indices = order);
    tensor<fp32, [2]> y = gather(x = sorted, indices = tensor<int32, [2]>([-1, 0]));)");
  const std::string text = raisedText(program, {{"x", test::seededTensor(fp32, {3}, 1)}});
  EXPECT_EQ(text.find("select("), std::string::npos);
  EXPECT_NE(text.find("[2, 0]"), std::string::npos);
}

TEST(OpsetRaising, SplitsOnlyAClipWhoseBoundsAreNotInOrder) {
  for (const int beta : {-1, 0, 1}) {
    const Program program = inIos16(
        "tensor<fp32, [8]> x",
        fmt::format("tensor<fp32, [8]> y = clip(x = x, alpha = fp32(0), beta = fp32({}));", beta));
    const std::string text = raisedText(program, {{"x", test::seededTensor(fp32, {8}, 1)}});
    EXPECT_EQ(text.find("clip(") != std::string::npos, beta > 0);
  }
}

TEST(OpsetRaising, CropsEachBoxFromEachImageIfItCanCountThem) {
  const auto cropping = [](std::string_view images) {
    return inIos16(fmt::format("tensor<fp32, [{}, ?, 4, 4]> x", images),
                   fmt::format(R"(tensor<fp32, [2, {}, ?, 2, 1]> y = crop_resize(x = x,
        roi = tensor<fp32, [2, 1, 4, 1, 1]>([[[[[0]], [[1]], [[2]], [[3]]]], [[[[1]], [[0]], [[3]], [[1]]]]]),
        target_height = int32(2));)",
                               images));
  };
  const std::string text =
      raisedText(cropping("3"), {{"x", test::seededTensor(fp32, {3, 2, 4, 4}, 1)}});
  EXPECT_NE(text.find("box_indices"), std::string::npos);
  EXPECT_TRUE(cannotRise(cropping("?"), "the number of boxes or images is not fixed"));
}

TEST(OpsetRaising, LeavesALaterOpsetAndAnOpsOwn) {
  const Program program =
      inIos16("tensor<fp32, [3]> x", "fp32 y = gather<ios15>(x = x, indices = int32(-1));");
  EXPECT_NE(raisedText(program, {{"x", test::seededTensor(fp32, {3}, 1)}}).find("gather<ios15>"),
            std::string::npos);
  EXPECT_EQ(raisedCopy(passes::workingCopy(program), Opset::ios15).module().function().opset,
            Opset::ios16);
}

TEST(OpsetRaising, RefusesAnOpThatItDoesNotKnow) {
  EXPECT_TRUE(cannotRise(inIos16("fp32 x", "fp32 y = novel(x = x);"),
                         "novel cannot keep its meaning in ios18"));
}

}  // namespace
}  // namespace milane
