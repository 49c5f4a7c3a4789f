#include "runtime/ane/hwx_compiler.h"

#include "codegen/folder/model_folder.h"
#include "formats/hwx/hwx.h"
#include "runtime/ane/apple_error.h"
#include "runtime/ane/block.h"
#include "runtime/ane/deadline.h"
#include "runtime/ane/errors.h"
#include "support/files/mapped_file.h"

namespace milane::ane {
namespace {

namespace fs = std::filesystem;

constexpr const char* outputName = "model.hwx";

/// What ANECCompile tells its block, which runs before it returns.
struct Outcome {
  unsigned status = 0;
  std::optional<std::string> details{};
};

}  // namespace

struct HwxCompiler::Api {
  Runtime runtime{openLibraries("ANECompiler")};
  Foundation foundation{runtime};
  Function<int(Id, Id, BlockRef)> compile{runtime.symbols, "ANECCompile"};

  void write(const fs::path& folder, Chip target, const fs::path& output,
             const Location& location) const;
};

HwxCompiler::HwxCompiler() try : api_(std::make_shared<const Api>()) {
} catch (const DeviceError& error) {
  failNoDevice(fmt::format("an .hwx file needs Apple's compiler, and there is none: {}",
                           error.diagnostics().front().message));
}

void HwxCompiler::Api::write(const fs::path& folder, Chip target, const fs::path& output,
                             const Location& location) const {
  const AutoreleasePool pool(runtime);
  // The compiler appends a file's name to its folder's, so that must end with a slash.
  const auto prefix = [&](const fs::path& path) {
    return foundation.string((fs::absolute(path) / "").string());
  };
  const Id networks[] = {foundation.dictionary({
      {"NetworkSourceFileName", foundation.string(std::string(codegen::modelFileName))},
      {"NetworkSourcePath", prefix(folder)},
  })};
  Id files = foundation.dictionary({
      {"InputNetworks", foundation.array(networks)},
      {"OutputFilePath", prefix(output)},
      {"OutputFileName", foundation.string(outputName)},
  });
  Id flags = foundation.dictionary(
      {{"TargetArchitecture", foundation.string(std::string(toString(target)))}});

  Outcome outcome;
  Block<unsigned, Id> done(runtime.symbols, [&](unsigned status, Id details) {
    outcome = {status, foundation.description(details)};
  });
  const int result = runtime.guarded(
      [&] { return compile(files, flags, done.get()); },
      [&](std::string_view what) { failDevice(location, "ANECCompile raised {}", what); });
  if (result == 0 && outcome.status == 0) return;
  AppleError(fmt::format("ANECCompile for {} returned {} with status {}: {}", toString(target),
                         result, outcome.status, outcome.details.value_or("no details")))
      .raise(location, "compile");
}

fs::path HwxCompiler::compile(const fs::path& folder, Chip target, const fs::path& output,
                              const Location& location) const {
  fs::create_directory(output);
  runWithDeadline(Work::compile, location,
                  [=, api = api_] { api->write(folder, target, output, location); });
  fs::path file = output / outputName;
  std::error_code ignored;
  if (!MappedFile::open(file, ignored).text().starts_with(formats::hwxMagic)) {
    failDevice(location, "ANECCompile reported success, but wrote no .hwx file");
  }
  return file;
}

}  // namespace milane::ane
