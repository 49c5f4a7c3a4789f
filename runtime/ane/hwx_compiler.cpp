#include "runtime/ane/hwx_compiler.h"

#include "codegen/folder/model_folder.h"
#include "formats/hwx/hwx.h"
#include "runtime/ane/apple_error.h"
#include "runtime/ane/errors.h"
#include "support/files/mapped_file.h"

namespace milane::ane {
namespace {

namespace fs = std::filesystem;

constexpr const char* outputName = "model.hwx";

struct Outcome {
  const Runtime& runtime;
  unsigned status = 0;
  std::optional<Retained> details{};
};

}  // namespace

/// The block `^(unsigned status, NSDictionary* details)`, laid out as Clang's block ABI says. It
/// captures one plain pointer, so it needs no functions to copy it. It runs before ANECCompile
/// returns.
struct HwxCompiler::Completion {
  struct Descriptor {
    unsigned long reserved;
    unsigned long size;
  };

  static void record(Completion* self, unsigned status, Id details) {
    self->outcome->status = status;
    self->outcome->details.emplace(self->outcome->runtime, details);
  }

  void* isa;
  int flags = 0;
  int reserved = 0;
  void (*invoke)(Completion*, unsigned, Id) = record;
  const Descriptor* descriptor;
  Outcome* outcome;
};

HwxCompiler::HwxCompiler() try {
} catch (const DeviceError& error) {
  failNoDevice(fmt::format("an .hwx file needs Apple's compiler, and there is none: {}",
                           error.diagnostics().front().message));
}

fs::path HwxCompiler::compile(const fs::path& folder, Chip target, const fs::path& output,
                              const Location& location) const {
  const AutoreleasePool pool(runtime_);
  fs::create_directory(output);
  // The compiler appends a file's name to its folder's, so that must end with a slash.
  const auto prefix = [&](const fs::path& path) {
    return foundation_.string((fs::absolute(path) / "").string());
  };
  const Id networks[] = {foundation_.dictionary({
      {"NetworkSourceFileName", foundation_.string(std::string(codegen::modelFileName))},
      {"NetworkSourcePath", prefix(folder)},
  })};
  Id files = foundation_.dictionary({
      {"InputNetworks", foundation_.array(networks)},
      {"OutputFilePath", prefix(output)},
      {"OutputFileName", foundation_.string(outputName)},
  });
  Id flags = foundation_.dictionary(
      {{"TargetArchitecture", foundation_.string(std::string(toString(target)))}});

  static constexpr Completion::Descriptor descriptor{0, sizeof(Completion)};
  Outcome outcome{runtime_};
  Completion done{.isa = stackBlockClass_, .descriptor = &descriptor, .outcome = &outcome};
  int result = 0;
  try {
    result = compile_(files, flags, &done);
  } catch (...) {
    failDevice(location, "ANECCompile raised an exception");
  }
  if (result != 0 || outcome.status != 0) {
    const auto details =
        foundation_.description(outcome.details ? outcome.details->get() : nullptr);
    AppleError(fmt::format("ANECCompile for {} returned {} with status {}: {}", toString(target),
                           result, outcome.status, details.value_or("no details")))
        .raise(location, "compile");
  }
  fs::path file = output / outputName;
  std::error_code ignored;
  if (!MappedFile::open(file, ignored).text().starts_with(formats::hwxMagic)) {
    failDevice(location, "ANECCompile reported success, but wrote no .hwx file");
  }
  return file;
}

}  // namespace milane::ane
