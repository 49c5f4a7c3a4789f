// `--verify`: runs a function after each pass, and compares its numbers with those from before.
#pragma once

#include <memory>
#include <string_view>

#include "ir/module.h"
#include "support/diagnostics.h"

namespace milane::passes {

/// Each module has one function, and is the verifier's to keep.
class PassVerifier {
 public:
  /// Throws Error if `source` cannot run, or gives other numbers each time.
  PassVerifier(std::unique_ptr<ir::Module> source, const Tensors& inputs);

  /// Throws Error if `pass` changed the numbers. If only the rounding to fp16 did, which shows in
  /// their agreeing when both programs run in fp32, it warns.
  void check(std::string_view pass, std::unique_ptr<ir::Module> result, Diagnostics& diagnostics);

 private:
  std::unique_ptr<ir::Module> last_;
  /// Shaped as in the source.
  Tensors inputs_;
  Tensors outputs_;
};

}  // namespace milane::passes
