// What `optimize` and `compile` must keep, checked on random programs. MILANE_SEEDS=FIRST-LAST, or
// one number, chooses the programs.
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <set>
#include <sstream>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/random_program.h"
#include "harness/scratch.h"
#include "ir/ports.h"
#include "ir/tensor/dtype.h"
#include "milane/check.h"
#include "milane/model.h"
#include "milane/optimize.h"
#include "milane/read.h"
#include "milane/write.h"
#include "support/diagnostics.h"

namespace milane::test {
namespace {

constexpr std::uint64_t defaultSeeds = 300;

std::pair<std::uint64_t, std::uint64_t> chosenSeeds() {
  const char* text = std::getenv("MILANE_SEEDS");
  if (!text) return {1, defaultSeeds};
  std::uint64_t first = 0;
  const char* const stop = text + std::strlen(text);
  auto read = std::from_chars(text, stop, first);
  std::uint64_t last = first;
  if (read.ec == std::errc() && *read.ptr == '-') read = std::from_chars(read.ptr + 1, stop, last);
  if (read.ec != std::errc() || read.ptr != stop || last < first) {
    throw std::invalid_argument("MILANE_SEEDS must be FIRST-LAST, or one number");
  }
  return {first, last};
}

/// Throws, so that a wrong result and an Error are reported alike.
void require(const testing::AssertionResult& result, std::string_view what) {
  if (!result) throw std::runtime_error(fmt::format("{}: {}", what, result.message()));
}

void requireSameBehaviour(const RandomProgram& source, const Model& model, DType precision,
                          std::string_view what) {
  const ir::Function& function = source.program.module().function();
  testing::AssertionResult result = source.accepts(model.run(source.inputs), precision);
  if (model.inputs() != ir::inputPorts(function) || model.outputs() != ir::outputPorts(function)) {
    result = testing::AssertionFailure() << "the inputs or outputs changed";
  }
  if (result) return;
  for (const Step& step : model.steps()) result << "\n" << toMil(step.program);
  require(result, what);
}

void requireSameText(const Program& actual, const Program& expected, std::string_view what) {
  const std::string before = toMil(expected);
  const std::string after = toMil(actual);
  if (before != after)
    require(testing::AssertionFailure() << before << "\nbecame\n" << after, what);
}

void checkOptimize(const RandomProgram& source, const Scratch& scratch) {
  const Program optimized = optimize(source.program);
  save(optimized, scratch / "optimized");
  const Program reread = load(scratch / "optimized");  // Which verifies it.
  requireSameText(reread, optimized, "reading it again");
  requireSameBehaviour(source, Model(reread, {.device = Device::cpu}), fp32, "optimize");
  requireSameText(optimize(reread), optimized, "optimize, a second time");
}

void requireAneStepsPassCheck(const Model& model, Chip chip, std::string_view what) {
  for (const Step& step : model.steps()) {
    if (step.device != Device::ane) continue;
    for (const Finding& finding : checkForAne(step.program, {chip})) {
      if (finding.diagnostic.severity != Severity::error) continue;
      require(testing::AssertionFailure() << render(finding.diagnostic) << toMil(step.program),
              what);
    }
  }
}

/// The CPU shows whether the result means the same. The double must then give the simulator's bits.
void checkCompile(const RandomProgram& source, Chip chip, const Scratch* forTheDouble,
                  std::optional<int> interleave = {}) {
  const Model model = compile(source.program, {.target = chip,
                                               .device = Device::cpu,
                                               .interleave = interleave,
                                               .onWarning = ignoreWarning});
  const std::string what = fmt::format("compile for {}", toString(chip));
  requireAneStepsPassCheck(model, chip, what);
  requireSameBehaviour(source, model, fp16, what);
  if (!forTheDouble || std::ranges::count(model.steps(), Device::ane, &Step::device) == 0) return;
  const ScopedVariable played("MILANE_ANE_DOUBLE_CHIP", std::string(toString(chip)));
  const std::filesystem::path folder = *forTheDouble / "compiled";
  model.save(folder);
  const auto runOn = [&](Device device) {
    return Model::open(folder, {.device = device}).run(source.inputs, ignoreWarning);
  };
  require(areClose(runOn(Device::ane), runOn(Device::sim), 0), what + " on the double");
}

TEST(RandomPrograms, SurviveOptimizeAndCompile) {
  const Scratch scratch;
  const ScopedVariable library("MILANE_ANE_LIBRARY", aneDoublePath());
  const Scratch* other = aneDoublePath().empty() ? nullptr : &scratch;
  constexpr int mostFailures = 10;
  const auto [first, last] = chosenSeeds();
  int failures = 0;
  for (std::uint64_t seed = first; seed <= last && failures < mostFailures; ++seed) {
    std::optional<RandomProgram> source;
    try {
      checkOptimize(source.emplace(randomProgram(seed)), scratch);
      // The chips take turns at the double, which is the slowest part. m4 gets buffer ports.
      checkCompile(*source, Chip::m1, seed % 2 == 0 ? other : nullptr);
      checkCompile(*source, Chip::m4, seed % 2 == 0 ? nullptr : other,
                   std::array{1, 2, 3, 4, 8}[seed % 5]);
    } catch (const std::exception& problem) {
      ++failures;
      ADD_FAILURE() << "MILANE_SEEDS=" << seed << ": " << problem.what() << "\nThe program:\n"
                    << (source ? source->describe() : "it could not be made");
    }
  }
}

TEST(RandomPrograms, DependOnTheSeedAlone) {
  EXPECT_EQ(randomProgram(7).describe(), randomProgram(7).describe());
  EXPECT_NE(randomProgram(7).describe(), randomProgram(8).describe());
}

/// A recipe that is always rejected would otherwise go unnoticed.
TEST(RandomPrograms, HoldTheOpsThatPassesRewrite) {
  std::set<std::string> seen;
  for (std::uint64_t seed = 1; seed <= defaultSeeds; ++seed) {
    const RandomProgram source = randomProgram(seed);
    for (const ir::Operation& op : source.program.module().function().body) seen.insert(op.name());
  }
  std::istringstream names(
      "add avg_pool batch_norm cast concat cond constexpr_affine_dequantize "
      "constexpr_blockwise_shift_scale constexpr_lut_to_dense constexpr_sparse_to_dense conv "
      "conv_transpose cumsum dequantize erf expand_dims fill flatten2d gather gelu greater gru "
      "instance_norm l2_norm layer_norm linear logical_and logical_not lstm matmul max_pool pad "
      "pow "
      "prelu quantize real_div reduce_argmax reduce_mean reduce_sum reshape reverse rsqrt "
      "scaled_dot_product_attention select slice_by_index slice_by_size softmax split sqrt squeeze "
      "stack tile transpose upsample_nearest_neighbor while_loop");
  for (std::string name; names >> name;) EXPECT_TRUE(seen.contains(name)) << name;
}

/// The tolerance leaves no room for a tenth of an output's largest element, nor in fp32 for a
/// thousandth.
TEST(RandomPrograms, RejectWrongNumbers) {
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    const RandomProgram source = randomProgram(seed);
    EXPECT_TRUE(source.accepts(source.outputs, fp32));
    for (const auto& [name, tensor] : source.outputs) {
      const auto offBy = [&, name = name, tensor = tensor](double share) {
        std::vector<double> values = tensor.values<double>();
        double& largest =
            *std::ranges::max_element(values, {}, [](double v) { return std::abs(v); });
        largest =
            ir::isFloat(tensor.dtype()) && largest != 0 ? largest * (1 + share) : largest == 0;
        Tensors outputs = source.outputs;
        outputs[name] = Tensor(tensor.shape(), values).to(tensor.dtype());
        return outputs;
      };
      EXPECT_FALSE(source.accepts(offBy(0.1), fp16)) << seed;
      EXPECT_FALSE(source.isAllFp32 && source.accepts(offBy(0.001), fp32)) << seed;
    }
  }
}

}  // namespace
}  // namespace milane::test
