// Writing a compiled folder: weights are streamed, and no accident harms the earlier output.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <map>
#include <thread>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/checks.h"
#include "harness/random/dice.h"
#include "harness/scratch.h"
#include "ir/module.h"
#include "ir/tensor/deferred.h"
#include "milane/graph.h"
#include "milane/model.h"
#include "milane/ops.h"

namespace milane::test {
namespace {

namespace fs = std::filesystem;

constexpr int64_t width = 384;

/// Each layer's weight is scaled, transposed and rounded on its way out.
Program denseLayers(std::uint64_t seed) {
  random::Dice dice(seed);
  const auto noise = [&](const Shape& shape, double low, double high) {
    std::vector<float> values(ir::elementCount(shape));
    std::ranges::generate(values, [&] { return static_cast<float>(dice.uniform(low, high)); });
    return Tensor(shape, values);
  };
  Graph g;
  Value x = g.input("x", fp32, {1, 4, width});
  for (int layer = 0; layer < 3; ++layer) {
    const Value product = matmul(x, noise({width, width}, -0.1, 0.1));
    const Value scaled = product * noise({width}, 0.5, 1.5);
    x = relu(scaled + noise({width}, -1, 1));
  }
  g.output("y", x);
  return g;
}

std::map<fs::path, std::string> filesIn(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
    files[path.lexically_relative(folder)] = fs::is_directory(path) ? "" : contentsOf(path);
  }
  return files;
}

/// Starts a process whose exit status is what `work` returns.
pid_t inChild(const std::function<int()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work());
  return child;
}

int statusOf(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class Writing : public testing::Test {
 protected:
  Writing() { earlier.save(output); }

  int64_t entriesBesideOutput() const {
    return std::distance(fs::directory_iterator(output.parent_path()), {}) - 1;
  }

  const Scratch scratch;
  const fs::path output = scratch / "home/compiled";
  const Model earlier = compile(denseLayers(1), {.device = Device::cpu});
  const Model later = compile(denseLayers(2), {.device = Device::cpu});
};

TEST_F(Writing, WeightsAreComputedOnlyAsTheyAreWritten) {
  int weights = 0;
  const ir::Block& body = earlier.steps().at(0).program.module().function().body;
  body.walk([&](const ir::Operation& op) {
    if (!op.is(ir::Op::conv)) return;
    const ir::Deferred* weight = ir::Deferred::of(*op.operand("weight")->constant());
    ASSERT_NE(weight, nullptr);
    EXPECT_EQ(weight->recipe.source.dtype(), fp32);
    EXPECT_TRUE(weight->recipe.factors);
    ++weights;
  });
  EXPECT_EQ(weights, 3);

  const Tensors inputs = seededInputs(earlier.inputs());
  const Tensors outputs = Model::open(output, {.device = Device::cpu}).run(inputs);
  EXPECT_TRUE(areClose(outputs, earlier.run(inputs), 0));
  EXPECT_TRUE(areClose(outputs, Model(denseLayers(1), {.device = Device::cpu}).run(inputs), 1e-2));
}

TEST_F(Writing, AKillLeavesOneWholeOutputAndTheNextWriteTidiesUp) {
  later.save(scratch / "later");
  const std::array whole{filesIn(output), filesIn(scratch / "later")};
  random::Dice dice(1);
  int interrupted = 0;
  for (int round = 0; round < 20 || (interrupted == 0 && round < 1000); ++round) {
    const pid_t child = inChild([&]() -> int {
      for (bool turn = true;; turn = !turn) (turn ? later : earlier).save(output);
    });
    ASSERT_GT(child, 0);
    std::this_thread::sleep_for(std::chrono::microseconds(dice.below(20'000)));
    kill(child, SIGKILL);
    int status = statusOf(child);  // On macOS, the macro takes its address.
    ASSERT_TRUE(WIFSIGNALED(status));
    ASSERT_EQ(std::ranges::count(whole, filesIn(output)), 1);
    ASSERT_LE(entriesBesideOutput(), 1);
    interrupted += static_cast<int>(entriesBesideOutput());
  }
  EXPECT_GT(interrupted, 0);
  later.save(output);
  EXPECT_EQ(entriesBesideOutput(), 0);
}

TEST_F(Writing, RunningOutOfRoomLeavesTheEarlierOutput) {
  const auto before = filesIn(output);
  for (const rlim_t room : {0, 1000, 100'000, 800'000}) {
    const pid_t child = inChild([&] {
      std::signal(SIGXFSZ, SIG_IGN);
      const rlimit limit{room, room};
      setrlimit(RLIMIT_FSIZE, &limit);
      return failsWith([&] { later.save(output); }, "output-failed", "too large") ? 0 : 1;
    });
    EXPECT_EQ(statusOf(child), 0) << room;
    EXPECT_TRUE(filesIn(output) == before) << room;
    EXPECT_EQ(entriesBesideOutput(), 0) << room;
  }
}

TEST_F(Writing, WritersOfOneOutputKeepOutOfEachOthersWay) {
  later.save(scratch / "later");
  const std::array whole{filesIn(output), filesIn(scratch / "later")};
  const auto writer = [&](const Model& model) {
    return inChild([&] {
      for (int i = 0; i < 10; ++i) model.save(output);
      return 0;
    });
  };
  for (const pid_t child : {writer(earlier), writer(later)}) EXPECT_EQ(statusOf(child), 0);
  EXPECT_EQ(std::ranges::count(whole, filesIn(output)), 1);
  EXPECT_EQ(entriesBesideOutput(), 0);
}

}  // namespace
}  // namespace milane::test
