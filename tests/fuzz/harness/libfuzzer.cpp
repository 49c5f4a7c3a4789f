// Hands the target to libFuzzer. `--seeds=FOLDER` first writes the target's seeds there.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

#include "fuzz/harness/target.h"

using milane::fuzz::target;

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses these names.
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  constexpr std::string_view option = "--seeds=";
  for (const std::string_view argument : std::span(*argv, *argc)) {
    if (!argument.starts_with(option)) continue;
    const std::filesystem::path folder = argument.substr(option.size());
    std::filesystem::create_directories(folder);
    int count = 0;
    for (const std::string& seed : target.seeds()) {
      std::ofstream(folder / fmt::format("seed-{}", count++), std::ios::binary) << seed;
    }
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  milane::fuzz::Random random(seed);
  if (!target.mutate || random() % 4 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string input(reinterpret_cast<const char*>(data), size);
  target.mutate(input, random);
  return input.copy(reinterpret_cast<char*>(data), room);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
