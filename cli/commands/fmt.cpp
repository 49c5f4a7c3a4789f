#include <algorithm>

#include "commands.h"
#include "milane/read.h"
#include "milane/write.h"
#include "model_text.h"
#include "support/files/sources.h"
#include "terminal.h"

namespace milane::cli {
namespace {

struct FmtArguments {
  Words models;
  std::string output;
  bool check = false;
  bool inPlace = false;
  bool dropComments = false;
};

Options optionsOf(FmtArguments& arguments) {
  return {modelsArgument(arguments.models),
          path("-o,--output", "FILE", "Default: standard output", arguments.output),
          flag("--check", "Write nothing, and fail if a file would change", arguments.check)
              .excludes("--output"),
          flag("--in-place", "Rewrite each file that has no comments", arguments.inPlace)
              .excludes("--output")
              .excludes("--check"),
          flag("--drop-comments", "Rewrite those with comments too", arguments.dropComments)
              .excludes("--check")};
}

/// Editors and `fmt > FILE` add a final newline, and it does no harm.
bool matches(std::string_view bytes, std::string_view canonical) {
  if (bytes.ends_with('\n')) bytes.remove_suffix(1);
  return bytes == canonical;
}

Diagnostic notCanonical(const ModelText& text, std::string_view canonical, bool hasComments) {
  const std::string_view bytes = text.contents.text();
  const auto differing = std::ranges::mismatch(bytes, canonical).in1;
  Diagnostic error;
  error.code = "not-canonical";
  error.message = differing != bytes.end() && *differing == '\r'
                      ? "this line ends with a carriage return, which canonical text does not have"
                      : "the text differs from canonical text, first on this line";
  error.position.file = text.file;
  error.position.line = static_cast<int>(std::count(bytes.begin(), differing, '\n')) + 1;
  error.fix = hasComments ? "`milane fmt --in-place --drop-comments` rewrites it without comments"
                          : "`milane fmt --in-place` rewrites it";
  return error;
}

Diagnostic wouldLose(const Position& comment) {
  Diagnostic error;
  error.code = "has-comments";
  error.message = "the file is left as it is, because canonical text would lose this comment";
  error.position = comment;
  error.fix = "to rewrite it without its comments, add --drop-comments";
  return error;
}

void checkOrRewrite(const std::string& model, const FmtArguments& arguments) {
  const ModelText text = textOf(model);
  const Program program =
      parse(text.contents.text(), text.file, {.checks = Checks::syntax, .onWarning = report});
  const std::string canonical = toMil(program);
  if (matches(text.contents.text(), canonical)) return;
  const std::optional<Position> comment = firstComment(program);
  if (arguments.check) throw Error({notCanonical(text, canonical, comment.has_value())});
  if (comment && !arguments.dropComments) throw Error({wouldLose(*comment)});
  saveMil(program, text.file);
}

void printOne(const FmtArguments& arguments) {
  if (arguments.models.size() > 1) {
    throw UsageError("only --check and --in-place take several models, but '" +
                     arguments.models[1] + "' is a second one");
  }
  const Program program =
      readModel(arguments.models.front(), {.checks = Checks::syntax, .onWarning = report});
  const std::optional<Position> comment = firstComment(program);
  if (comment && !arguments.dropComments &&
      isSameFile(arguments.output, textFileOf(arguments.models.front()))) {
    throw Error({wouldLose(*comment)});
  }
  if (!arguments.output.empty()) return saveMil(program, arguments.output);
  print(toMil(program));
  print("\n");
}

void run(const FmtArguments& arguments) {
  if (!arguments.check && !arguments.inPlace) return printOne(arguments);
  if (arguments.inPlace && std::ranges::count(arguments.models, standardInput) > 0) {
    throw UsageError("--in-place cannot rewrite standard input");
  }
  bool hasFailed = false;
  for (const std::string& model : arguments.models) {
    try {
      checkOrRewrite(model, arguments);
    } catch (const Error& error) {
      std::ranges::for_each(error.diagnostics(), report);
      hasFailed = true;
    }
  }
  if (hasFailed) throw AlreadyReported{};
}

}  // namespace

const Command fmtCommand{
    "fmt", "Print a model's text as Apple's tools would",
    "Adds and drops no op or argument, and reads no weights. Comments are not kept.\n\n"
    "Examples:\n  milane fmt sketch.mil -o model.mil\n  milane fmt --check models/*.mil",
    start<FmtArguments, optionsOf, run>};

}  // namespace milane::cli
