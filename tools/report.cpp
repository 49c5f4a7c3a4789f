#include "tools/report.h"

#include <algorithm>
#include <vector>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include "support/diagnostics.h"
#include "support/json.h"

namespace milane::tools {
namespace {

using Items = std::vector<std::string>;

std::string inlineArray(const Items& items) { return fmt::format("[{}]", fmt::join(items, ", ")); }

/// One item a line, so that reports can be searched and compared as text.
std::string tallArray(const Items& items) {
  return items.empty() ? "[]" : fmt::format("[\n  {}\n]", fmt::join(items, ",\n  "));
}

std::string_view nameOf(Severity severity) {
  return severity == Severity::error ? "error" : "warning";
}

std::string jsonPlace(const Position& position) {
  return fmt::format(R"("file": {}, "line": {}, "column": {}, "length": {})",
                     ir::jsonString(position.file), position.line, position.column,
                     position.length);
}

std::string jsonMembers(const RuleDetails& details) {
  Items chips;
  chips.reserve(details.chips.size());
  for (const auto& [chip, severity, limit] : details.chips) {
    chips.push_back(fmt::format(R"({{"chip": {}, "severity": "{}", "limit": {}}})",
                                ir::jsonString(chip), nameOf(severity),
                                limit ? std::to_string(*limit) : "null"));
  }
  return fmt::format(R"("chips": {}, "cure": {})", inlineArray(chips),
                     ir::jsonString(details.cure));
}

std::string jsonDiagnostic(const Diagnostic& diagnostic, const RuleDetails* details) {
  Items notes;
  notes.reserve(diagnostic.notes.size());
  for (const Note& note : diagnostic.notes) {
    notes.push_back(fmt::format(R"({{{}, "message": {}}})", jsonPlace(note.position),
                                ir::jsonString(note.message)));
  }
  return fmt::format(
      R"({{{}, "severity": "{}", "code": {}, "message": {}, "fix": {}, "notes": {}{}}})",
      jsonPlace(diagnostic.position), nameOf(diagnostic.severity), ir::jsonString(diagnostic.code),
      ir::jsonString(diagnostic.message), ir::jsonString(diagnostic.fix), inlineArray(notes),
      details ? ", " + jsonMembers(*details) : "");
}

std::string uriOf(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char byte : path) {
    if (llvm::isAlnum(byte) || std::string_view("/-._~").find(byte) != std::string_view::npos) {
      uri += byte;
    } else {
      uri += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
    }
  }
  return uri;
}

/// Even in plain text, SARIF takes `{0}` for a placeholder and `[text](target)` for a link.
std::string sarifMessage(std::string_view text) {
  std::string plain;
  for (const char byte : text) {
    if (byte == '{' || byte == '}') plain += byte;
    if (byte == '(' && plain.ends_with(']')) plain += ' ';
    plain += byte;
  }
  return fmt::format(R"({{"text": {}}})", ir::jsonString(plain));
}

std::string sarifPlace(const Position& position) {
  std::string region;
  if (position.line > 0) {
    const std::string columns =
        position.column == 0 ? ""
                             : fmt::format(R"(, "startColumn": {}, "endColumn": {})",
                                           position.column, position.column + position.length);
    region = fmt::format(R"(, "region": {{"startLine": {}{}}})", position.line, columns);
  }
  return fmt::format(R"("physicalLocation": {{"artifactLocation": {{"uri": "{}"}}{}}})",
                     uriOf(position.file), region);
}

std::string sarifResult(const Diagnostic& diagnostic, const RuleDetails* details) {
  Items locations;
  if (!diagnostic.position.file.empty()) {
    locations.push_back(fmt::format("{{{}}}", sarifPlace(diagnostic.position)));
  }
  Items related;
  related.reserve(diagnostic.notes.size());
  for (const Note& note : diagnostic.notes) {
    related.push_back(
        fmt::format(R"({{"id": {}, "message": {}{}}})", related.size(), sarifMessage(note.message),
                    note.position.file.empty() ? "" : ", " + sarifPlace(note.position)));
  }
  // SARIF's own `fixes` are edits of bytes, and ours are advice.
  const std::string advice = diagnostic.fix.empty() ? "" : "\nfix: " + diagnostic.fix;
  return fmt::format(
      R"({{"ruleId": {}, "level": "{}", "message": {}, "locations": {}, "relatedLocations": {}{}}})",
      ir::jsonString(diagnostic.code), nameOf(diagnostic.severity),
      sarifMessage(diagnostic.message + advice), inlineArray(locations), inlineArray(related),
      details ? fmt::format(R"(, "properties": {{{}}})", jsonMembers(*details)) : "");
}

const RuleDetails* detailsAt(std::span<const RuleDetails> details, std::size_t index) {
  return index < details.size() && !details[index].chips.empty() ? &details[index] : nullptr;
}

Items sarifRules(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details) {
  Items rules;
  const auto add = [&](std::string_view code, std::string_view meaning) {
    std::string rule = fmt::format(R"({{"id": {}, "shortDescription": {}}})", ir::jsonString(code),
                                   sarifMessage(meaning));
    if (std::ranges::count(rules, rule) == 0) rules.push_back(std::move(rule));
  };
  for (const auto& [code, meaning] : ir::allCodes()) {
    if (std::ranges::count(diagnostics, code, &Diagnostic::code) > 0) add(code, meaning);
  }
  for (std::size_t i = 0; i < diagnostics.size(); ++i) {
    if (const RuleDetails* rule = detailsAt(details, i)) add(diagnostics[i].code, rule->meaning);
  }
  return rules;
}

Items each(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details,
           std::string (*spell)(const Diagnostic&, const RuleDetails*)) {
  Items items(diagnostics.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = spell(diagnostics[i], detailsAt(details, i));
  }
  return items;
}

}  // namespace

std::string toJson(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details) {
  return fmt::format("{{\"version\": 1, \"diagnostics\": {}}}\n",
                     tallArray(each(diagnostics, details, jsonDiagnostic)));
}

std::string toSarif(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details) {
  return fmt::format(
      R"({{"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [{{
"tool": {{"driver": {{"name": "milane", "version": "{}", "rules": {}}}}},
"columnKind": "unicodeCodePoints",
"results": {}}}]}}
)",
      MILANE_VERSION, tallArray(sarifRules(diagnostics, details)),
      tallArray(each(diagnostics, details, sarifResult)));
}

}  // namespace milane::tools
