// write_checkpoint FOLDER: a tiny Llama, and in expected.txt a prompt with the tokens that follow
// it. And pool.onnx, which needs a shape.
#include <algorithm>
#include <fstream>

#include "harness/onnx_files.h"
#include "harness/tiny_checkpoint.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the test too.
  namespace fs = std::filesystem;
  if (argc != 2) return 2;
  const milane::test::TinyCheckpoint tiny("llama");
  fs::copy(tiny.save(), argv[1],
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  milane::Tokens text = milane::test::someTokens(3);
  while (text.size() < 6) {
    const auto next = tiny.logits(text).back();
    text.push_back(static_cast<int>(std::ranges::max_element(next) - next.begin()));
  }
  std::ofstream(fs::path(argv[1]) / "pool.onnx") << milane::test::poolOfUnknownWidth().bytes();
  std::ofstream expected(fs::path(argv[1]) / "expected.txt");
  for (const int token : text) expected << token << ' ';
  return expected.flush() ? 0 : 1;
}
