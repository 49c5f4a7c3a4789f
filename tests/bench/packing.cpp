// Packing and unpacking, against a memcpy of as many bytes as the larger side has.
#include "runtime/ane/packing.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <vector>

#include <fmt/format.h>

#include "ir/tensor/dtype.h"

namespace {

using namespace milane;

/// The least time of each action, over rounds in which they take turns.
std::vector<double> leastSeconds(const std::vector<std::function<void()>>& actions) {
  std::vector<double> least(actions.size(), 1e9);
  for (int round = 0; round < 200; ++round) {
    for (std::size_t i = 0; i < actions.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      actions[i]();
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      least[i] = std::min(least[i], time.count());
    }
  }
  return least;
}

void measure(const Shape& shape, int interleave, DType hostType) {
  const target::PortLayout layout =
      target::portLayout(target::bufferType({fp16, shape}, interleave));
  const std::size_t bytes = std::max(layout.bytes, ir::byteSize(hostType, ir::elementCount(shape)));
  // A whole number of pages apart. With a few bytes more, some processors' memcpy is 20 times
  // slower.
  constexpr std::size_t page = 4096;
  const std::size_t gap = (bytes / page + 1) * page;
  std::vector<std::byte> memory(gap + bytes);
  const std::span host(memory.data(), bytes);
  const std::span port(memory.data() + gap, bytes);
  const std::vector<double> seconds = leastSeconds({
      [&] { std::memcpy(port.data(), host.data(), bytes); },
      [&] { ane::packFrom(host.data(), hostType, layout, fp16, port.data()); },
      [&] { ane::unpackInto(port.data(), fp16, layout, hostType, host.data()); },
  });
  fmt::print("{:<22}{:>10}{:>6}{:>9.2f}x{:>9.2f}x\n", ir::shapeText(shape), interleave, hostType,
             seconds[1] / seconds[0], seconds[2] / seconds[0]);
}

}  // namespace

int main() {
  fmt::print("Time as a multiple of memcpy's\n{:<22}{:>10}{:>6}{:>10}{:>10}\n", "fp16 port",
             "Interleave", "Host", "Pack", "Unpack");
  for (const DType hostType : {fp16, fp32}) {
    for (const Shape& shape :
         {Shape{1, 1024, 1, 1024}, Shape{1, 384, 1, 1500}, Shape{1, 768, 1, 128},
          Shape{1, 768, 1, 100}, Shape{1, 3, 224, 224}, Shape{1, 4096, 1, 1}}) {
      measure(shape, 1, hostType);
    }
    for (const int interleave : {2, 4, 8}) measure({1, 1024, 1, 1024}, interleave, hostType);
  }
}
