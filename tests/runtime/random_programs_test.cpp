// What `optimize` and `compile` must keep, checked on a few random programs. `./dev campaign` tries
// many.
#include <cmath>
#include <iostream>
#include <regex>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/random_trial.h"
#include "harness/scratch.h"
#include "ir/module.h"

namespace milane::test {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t defaultSeeds = 300;

/// Its output is one element, which three noisy runs happen not to move.
TEST(RandomPrograms, AToleranceDoesNotRestOnLuck) {
  constexpr std::uint64_t seed = 679914;
  const Scratch scratch;
  RandomTrial trial{scratch / "model"};
  EXPECT_NO_THROW(trial.run(randomProgram(seed), seed));
}

TEST(RandomPrograms, SurviveOptimizeAndCompile) {
  const Scratch scratch;
  const ScopedVariable library("MILANE_ANE_LIBRARY", aneDoublePath());
  RandomTrial trial{scratch / "model", !aneDoublePath().empty()};
  for (std::uint64_t seed = 1; seed <= defaultSeeds; ++seed) {
    const RandomProgram source = randomProgram(seed);
    ASSERT_NO_THROW(trial.run(source, seed)) << "seed " << seed << ":\n" << source.describe();
  }
  for (const char* feature :
       {"with flexible sizes", "with states, over several runs", "with values beyond fp16",
        "with lists", "with loops", "with whole numbers in floats", "beside another function",
        "cut into several steps", "measured by compile"}) {
    EXPECT_GT(trial.counts[feature], 3) << feature;
  }
}

/// Each fault leaves the folder valid, so only its numbers can give it away.
TEST(RandomPrograms, CatchPlantedFaults) {
  const std::pair<const char*, const char*> faults[] = {
      {R"(= sub\(x = (\w+), y = (\w+)\))", "= sub(x = $2, y = $1)"},
      {R"(= add\()", "= sub("},
      {R"(= tanh\()", "= sigmoid("},
      {R"(= reduce_mean\()", "= reduce_max("},
      {R"(interleave = bool\(true\))", "interleave = bool(false)"},
      {R"re("next": "(\w+)")re", R"("unused": "$1")"}};
  const Scratch scratch;
  for (const auto& [before, after] : faults) {
    const std::regex pattern(before);
    const char* const replacement = after;
    int planted = 0, caught = 0;
    const auto plant = [&](const fs::path& folder) {
      for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
        if (file.extension() != ".mil" && file.extension() != ".json") continue;
        const std::string text = contentsOf(file);
        if (!std::regex_search(text, pattern)) continue;
        scratch.write(file, std::regex_replace(text, pattern, replacement,
                                               std::regex_constants::format_first_only));
        ++planted;
        return;
      }
    };
    RandomTrial trial{scratch / "model", false, plant};
    for (std::uint64_t seed = 1; planted < 6 && seed < 2000; ++seed) {
      try {
        trial.run(randomProgram(seed), seed);
      } catch (const std::runtime_error& fault) {
        caught += std::string_view(fault.what()).starts_with("on the CPU: ");
      }
    }
    // A fault may be in what no output depends on, such as the mean of one number.
    EXPECT_GE(caught, 3) << before << ", planted " << planted << " times";
    std::cout << fmt::format("{}: caught {} of {}\n", after, caught, planted);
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
    const RandomFunction function = randomProgram(seed).functions.front();
    const RandomRun& source = function.runs.front();
    EXPECT_FALSE(source.faultIn(source.outputs, 0));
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
      if (!name.starts_with("out")) continue;
      EXPECT_TRUE(source.faultIn(offBy(0.1))) << seed;
      EXPECT_TRUE(function.ownShare == 1 || source.faultIn(offBy(0.001), function.ownShare))
          << seed;
    }
  }
}

}  // namespace
}  // namespace milane::test
