// Apple's compiler, called directly through ANECCompile. It needs no device and takes any target.
#pragma once

#include <filesystem>
#include <memory>

#include "milane/chip.h"
#include "support/location.h"

namespace milane::ane {

class HwxCompiler {
 public:
  /// Throws DeviceError, which says why there is no compiler.
  HwxCompiler();

  /// Compiles `folder`/model.mil into the new folder `output`, and returns the path of the `.hwx`
  /// file there. Throws DeviceError at `location`.
  std::filesystem::path compile(const std::filesystem::path& folder, Chip target,
                                const std::filesystem::path& output,
                                const Location& location) const;

 private:
  struct Api;
  std::shared_ptr<const Api> api_;
};

}  // namespace milane::ane
