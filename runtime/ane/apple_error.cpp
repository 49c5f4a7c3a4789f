#include "runtime/ane/apple_error.h"

#include <algorithm>
#include <span>

#include <llvm/ADT/StringExtras.h>

#include "ir/module.h"
#include "milane/read.h"
#include "runtime/ane/errors.h"

namespace milane::ane {
namespace {

using Kind = AppleError::Kind;

struct Reading {
  Kind kind;
  const char* meaning;
  const char* fix;
};

constexpr const char* freeTheDevice =
    "close other programs that use the Neural Engine, or split the model";
constexpr const char* reportIt =
    "report this with the output of `milane doctor`, which also shows whether another route works";

constexpr Reading readings[] = {
    {Kind::unknown, "milane has no record of this error", reportIt},
    {Kind::invalidText, "Apple's parser does not accept the MIL text",
     "Apple does not say where; `milane check --target CHIP` lists the known causes"},
    {Kind::unsupported, "Apple's compiler cannot map the program to this Neural Engine",
     "`milane check --target CHIP` lists the known causes, and `milane reduce` finds the op"},
    {Kind::wrongFormat,
     "the daemon looked for Core ML's older format, so it ignored the options that name MIL",
     reportIt},
    {Kind::folderCheck,
     "the daemon's check of the model's folder failed, as it does on macOS 27 for several weight "
     "files, a symbolic link, or a weight file of 4 GiB or more",
     "try --route client, or split the model"},
    {Kind::chaining,
     "the daemon could not prepare a chain of programs, though milane asks for none", reportIt},
    {Kind::noMemory, "there is no memory to load the program, and waiting did not help",
     freeTheDevice},
    {Kind::noResources,
     "the Neural Engine has no resources left, even with this process's other programs unloaded",
     freeTheDevice},
    {Kind::noSlot,
     "too many programs or too much wired memory are on the Neural Engine, even with this "
     "process's other programs unloaded",
     freeTheDevice},
    {Kind::badSurface, "a surface is too small or is bound to the wrong port", reportIt},
    {Kind::runFailed, "the Neural Engine took the request, and could not run it", reportIt},
    {Kind::compilerCrash, "Apple's compiler service crashed on both attempts",
     "this program is the likely cause; `milane reduce` finds the part of it that is"},
};

Kind classify(llvm::StringRef words, std::span<const Foundation::ErrorParts> chain) {
  const auto has = [&](std::string_view subdomain, std::int64_t code) {
    return std::ranges::any_of(chain, [&](const Foundation::ErrorParts& error) {
      return error.domain.starts_with("com.apple.appleneuralengine") &&
             error.domain.ends_with(subdomain) && error.code == code;
    });
  };
  if (words.contains("ANECompilerService") && words.contains_insensitive("connection")) {
    return Kind::compilerCrash;
  }
  if (words.contains("0x50004")) return Kind::noSlot;
  if (has("", 54)) return Kind::noResources;
  if (has("", 53)) return Kind::noMemory;
  if (has("", 10) || words.contains("verifyBundleAtPath")) return Kind::folderCheck;
  if (has(".espresso", -1)) return Kind::wrongFormat;
  if (words.contains("InvalidMILProgram")) return Kind::invalidText;
  if (has(".compiler", 1) || words.contains("CompilationFailure")) return Kind::unsupported;
  if (words.contains("status=0x1d")) return Kind::badSurface;
  if (has("", 8)) return Kind::runFailed;
  if (has("", 15)) return Kind::chaining;
  return Kind::unknown;
}

/// The op of `milFile` that is named within a few words after "layer".
std::optional<Note> layerNamedIn(llvm::StringRef words, const std::filesystem::path& milFile) try {
  constexpr std::size_t reach = 3;
  std::vector<std::string> names;
  std::size_t left = 0;
  const auto isLetter = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  while (!(words = words.drop_until(isLetter)).empty()) {
    const llvm::StringRef word = words.take_while(isLetter);
    words = words.drop_front(word.size());
    if (left > 0) {
      names.push_back(word.str());
      --left;
    }
    if (word.equals_insensitive("layer")) left = reach;
  }
  if (names.empty()) return std::nullopt;
  const Program program = load(milFile, {.checks = Checks::syntax, .onWarning = ignoreWarning});
  for (const std::string& name : names) {
    for (const auto& function : program.module().functions) {
      for (const ir::Operation& op : function->body) {
        if (op.resultCount() == 0 || op.result()->name != name) continue;
        return Note{op.location.position(),
                    fmt::format("Apple names the layer '{}', which is this {}", name, op.name())};
      }
    }
  }
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

AppleError::AppleError(const Foundation& foundation, Id error)
    : description_(foundation.errorText(error)),
      kind_(classify(description_, foundation.errorChain(error))) {}

AppleError::AppleError(std::string description)
    : description_(std::move(description)), kind_(classify(description_, {})) {}

void AppleError::raise(const Location& location, std::string_view action) const {
  Diagnostic error =
      makeError(location, Code::deviceFailed, "Apple's framework could not {} this program: {}",
                action, description_.empty() ? "it gave no reason" : description_);
  const Reading& reading = *std::ranges::find(readings, kind_, &Reading::kind);
  error.notes.push_back({error.position, reading.meaning});
  if (action == "compile" && location) {
    if (auto layer = layerNamedIn(description_, location.source->name()))
      error.notes.push_back(*std::move(layer));
  }
  error.fix = reading.fix;
  const bool mayBeItsSize =
      kind_ == Kind::unsupported || kind_ == Kind::compilerCrash || kind_ == Kind::unknown;
  if (action == "compile" && mayBeItsSize) throw CompilerRefusal({std::move(error)});
  throw DeviceError({std::move(error)});
}

}  // namespace milane::ane
