// What the files under files/simplify cannot show: changed inputs, failures and questions.
#include "passes/simplify/simplify.h"

#include "harness/checks.h"
#include "milane/read.h"
#include "passes/pass_manager.h"
#include "passes/rewrite/weights.h"

namespace milane::test {
namespace {

std::unique_ptr<ir::Module> moduleOf(const std::string& function) {
  return passes::workingCopy(parse("program(1.3) {" + function + "}"));
}

constexpr const char* flexible = R"(
    func main<ios18>(tensor<fp32, [?, 2]> x) {
        tensor<int32, [2]> sizes = shape(x = x);
        tensor<int32, [2]> swapped = reverse(x = sizes);
        tensor<fp32, [2, ?]> wide = reshape(x = x, shape = swapped);
        tensor<fp32, [2, SIZE]> y = mul(x = wide, y = fp32(1));
    } -> (y);)";

std::unique_ptr<ir::Module> withThreeRows(std::string_view declaredSize) {
  std::string text = flexible;
  auto module = moduleOf(text.replace(text.find("SIZE"), 4, declaredSize));
  module->functions[0]->body.param(0)->type.shape = {3, 2};
  return module;
}

TEST(Simplify, MakesEverythingStaticOnceAnInputIsFixed) {
  const auto module = withThreeRows("?");
  ir::Function& main = *module->functions[0];
  passes::PassContext context;
  passes::simplify(main, context);
  const ir::Value& y = *(*main.body.outputs().begin()).value();
  EXPECT_EQ(y.shape(), (Shape{2, 3}));
  ASSERT_TRUE(y.producer(ir::Op::reshape));
  EXPECT_TRUE(y.producer()->operand("shape")->constant());
}

TEST(Simplify, ReportsADeclarationThatAFixedInputContradicts) {
  const auto module = withThreeRows("4");
  passes::PassContext context;
  EXPECT_TRUE(failsWith([&] { passes::simplify(*module->functions[0], context); }, "shape-mismatch",
                        "'y' is declared as tensor<fp32, [2, 4]>"));
}

TEST(Weights, CanBeRearrangedUnlessTheirDataCannotFollow) {
  const auto module = moduleOf(R"(
      func main<ios18>(tensor<fp32, [2]> input) {
          tensor<fp32, [2]> plain = const()[val = tensor<fp32, [2]>([1, 2])];
          tensor<fp32, [2]> scaled = constexpr_blockwise_shift_scale(
              data = tensor<int8, [2]>([1, 2]), scale = plain);
          tensor<fp32, [3]> sparse = constexpr_sparse_to_dense(
              mask = tensor<uint1, [3]>([1, 0, 1]), nonzero_data = plain);
          tensor<fp32, [3]> no_mask_fits = constexpr_sparse_to_dense(
              mask = tensor<uint1, [3]>([1, 1, 1]), nonzero_data = plain);
          tensor<fp32, [3]> no_compressed_nonzeros = constexpr_sparse_to_dense(
              mask = tensor<uint1, [3]>([1, 0, 1]), nonzero_data = scaled);
          tensor<fp32, [2]> no_weight = relu(x = input);
      } -> (plain, scaled, sparse, no_mask_fits, no_compressed_nonzeros, no_weight);)");
  for (const ir::Operand& output : module->functions[0]->body.outputs()) {
    EXPECT_EQ(passes::canRearrange(*output.value()), !output.param.starts_with("no_"))
        << output.param;
  }
}

}  // namespace
}  // namespace milane::test
