// What `generate` and `perplexity` share: a compiled checkpoint, and tokens for it.
#pragma once

#include "milane/language.h"
#include "option.h"

namespace milane::cli {

struct TextArguments {
  std::string model;
  std::string inputs;
  Tokens tokens;
  ModelOptions options;
};

/// Those that fill `arguments`, and then `others`.
Options withTextOptions(TextArguments& arguments, const Options& others);

/// Throws Error, or UsageError if none were given.
Tokens tokensFor(const TextArguments& arguments);

/// Says on standard error where it runs. Throws Error.
Model openTextModel(const TextArguments& arguments);

}  // namespace milane::cli
