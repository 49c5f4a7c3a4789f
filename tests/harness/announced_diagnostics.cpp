#include <sstream>

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include "harness/mil_files.h"
#include "harness/scratch.h"
#include "ir/eval/interpreter.h"
#include "milane/read.h"

namespace milane::test {
namespace {

struct Announcement {
  int line;
  std::string label;  // "error[code]"
  std::string words;
};

std::vector<Announcement> announcementsIn(const std::string& text) {
  std::vector<Announcement> found;
  std::size_t placed = 0;
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    llvm::StringRef rest = llvm::StringRef(line).trim();
    const bool isComment = rest.consume_front("// ");
    const auto [label, words] = rest.split(": ");
    if (isComment && (label.find("error[") == 0 || label.find("warning[") == 0)) {
      found.push_back({0, label.str(), words.str()});
    } else {
      for (; placed < found.size(); ++placed) found[placed].line = number;
    }
  }
  return found;
}

std::vector<Diagnostic> diagnose(const std::filesystem::path& file) {
  std::vector<Diagnostic> found;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      found.insert(found.end(), error.diagnostics().begin(), error.diagnostics().end());
    }
  };
  attempt([&] {
    const Program program = load(file, {.onWarning = [&](const auto& d) { found.push_back(d); }});
    for (const auto& function : program.module().functions) {
      if (function->body.paramCount() == 0) attempt([&] { ir::Interpreter(*function).run({}); });
    }
  });
  return found;
}

}  // namespace

void expectAnnouncedDiagnostics(const std::filesystem::path& file) {
  std::vector<Announcement> expected = announcementsIn(contentsOf(file));
  EXPECT_FALSE(expected.empty()) << file << " announces nothing";
  for (Diagnostic& diagnostic : diagnose(file)) {
    const std::string shown = render(diagnostic);
    const std::string label = fmt::format(
        "{}[{}]", diagnostic.severity == Severity::error ? "error" : "warning", diagnostic.code);
    diagnostic.position.excerpt.clear();  // The words must come from us, not from the source line.
    const std::string said = render(diagnostic);
    const auto match = std::ranges::find_if(expected, [&](const Announcement& announced) {
      return announced.line == diagnostic.position.line && announced.label == label &&
             said.find(announced.words) != std::string::npos;
    });
    if (match == expected.end()) {
      ADD_FAILURE() << "not announced:\n" << shown;
    } else {
      expected.erase(match);
    }
  }
  for (const auto& [line, label, words] : expected) {
    ADD_FAILURE() << fmt::format("{}:{}: not reported: {}: {}", file.string(), line, label, words);
  }
}

}  // namespace milane::test
