// The .npz reader. Arrays that it accepts must come back the same from a saved archive.
#include "milane/npz.h"

#include "formats/npz/npy.h"
#include "fuzz/harness/target.h"
#include "harness/checks.h"
#include "harness/numpy_files.h"
#include "harness/scratch.h"

namespace milane::fuzz {
namespace {

bool readArchive(std::string_view input) {
  static const test::Scratch scratch;
  // No change to an array inside an archive would get past the checksum, so an input may also be a
  // bare array, which gets its archive here.
  const bool isArray = input.starts_with(formats::npyMagic);
  const auto file = scratch.write("in.npz", isArray ? test::zip(std::string(input)) : input);
  Tensors tensors;
  try {
    tensors = loadNpz(file);
    saveNpz(tensors, scratch / "out.npz");  // It refuses names that are not UTF-8.
  } catch (const Error&) {
    return false;
  }
  require(loadNpz(scratch / "out.npz") == tensors, "saving changed the arrays");
  for (const auto& [name, tensor] : tensors) tensor.to(DType::fp64);
  return true;
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const std::string type : {"'|b1'", "'<u1'", "'>i2'", "'<f2'", "'=f4'", "'>f8'"}) {
    const std::string data(6 * (type[3] - '0'), '\1');
    inputs.push_back(test::npy(type, "(2, 3)", data));
    inputs.push_back(test::npy(type, "(3, 1, 2L,)", data, "True", 2));
  }
  const std::string array = inputs.back();
  for (const int method : {0, 8}) inputs.push_back(test::zip(array, method));

  const test::Scratch scratch;
  const Tensors several{{"a", test::seededTensor(fp16, {2, 2}, 1)}, {"b", Tensor()}};
  for (const Tensors& tensors : {several, Tensors{}}) {
    saveNpz(tensors, scratch / "seed.npz");
    inputs.push_back(test::contentsOf(scratch / "seed.npz"));
  }
  return inputs;
}

}  // namespace

const Target target{.seeds = seeds, .run = readArchive};

}  // namespace milane::fuzz
