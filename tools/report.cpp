#include "tools/report.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "support/diagnostics.h"
#include "support/json_writer.h"

namespace milane::tools {
namespace {

std::string_view nameOf(Severity severity) {
  return severity == Severity::error ? "error" : "warning";
}

Json placeOf(const Position& position) {
  return {{"file", position.file},
          {"line", position.line},
          {"column", position.column},
          {"length", position.length}};
}

Json propertiesOf(const RuleDetails& details) {
  Json chips = Json::array();
  for (const auto& [chip, severity, limit] : details.chips) {
    chips.push_back({{"chip", chip}, {"severity", nameOf(severity)}, {"limit", orNull(limit)}});
  }
  return {{"chips", chips}, {"cure", details.cure}};
}

Json entryFor(const Diagnostic& diagnostic, const RuleDetails* details) {
  Json notes = Json::array();
  for (const Note& note : diagnostic.notes) {
    notes.emplace_back(placeOf(note.position))["message"] = note.message;
  }
  Json entry = placeOf(diagnostic.position);
  entry.update({{"severity", nameOf(diagnostic.severity)},
                {"code", diagnostic.code},
                {"message", diagnostic.message},
                {"fix", diagnostic.fix},
                {"notes", notes}});
  if (details) entry.update(propertiesOf(*details));
  return entry;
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
Json sarifMessage(std::string_view text) {
  std::string plain;
  for (const char byte : text) {
    if (byte == '{' || byte == '}') plain += byte;
    if (byte == '(' && plain.ends_with(']')) plain += ' ';
    plain += byte;
  }
  return {{"text", plain}};
}

Json sarifPlace(const Position& position) {
  if (position.file.empty()) return Json::object();
  Json place{{"artifactLocation", {{"uri", uriOf(position.file)}}}};
  if (position.line > 0) place["region"]["startLine"] = position.line;
  if (position.line > 0 && position.column > 0) {
    place["region"]["startColumn"] = position.column;
    place["region"]["endColumn"] = position.column + position.length;
  }
  return {{"physicalLocation", place}};
}

Json sarifResult(const Diagnostic& diagnostic, const RuleDetails* details) {
  // SARIF's own `fixes` are edits of bytes, and ours are advice.
  const std::string advice = diagnostic.fix.empty() ? "" : "\nfix: " + diagnostic.fix;
  Json result{{"ruleId", diagnostic.code},
              {"level", nameOf(diagnostic.severity)},
              {"message", sarifMessage(diagnostic.message + advice)},
              {"locations", Json::array()},
              {"relatedLocations", Json::array()}};
  if (!diagnostic.position.file.empty()) {
    result["locations"].push_back(sarifPlace(diagnostic.position));
  }
  for (const Note& note : diagnostic.notes) {
    Json& related = result["relatedLocations"];
    related.push_back({{"id", related.size()}, {"message", sarifMessage(note.message)}});
    related.back().update(sarifPlace(note.position));
  }
  if (details) result["properties"] = propertiesOf(*details);
  return result;
}

const RuleDetails* detailsAt(std::span<const RuleDetails> details, std::size_t index) {
  return index < details.size() && !details[index].chips.empty() ? &details[index] : nullptr;
}

Json sarifRules(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details) {
  std::map<std::string_view, std::string_view> meanings;
  for (const auto& [code, meaning] : allCodes()) {
    if (std::ranges::count(diagnostics, code, &Diagnostic::code) > 0) meanings[code] = meaning;
  }
  for (std::size_t i = 0; i < diagnostics.size(); ++i) {
    if (const RuleDetails* rule = detailsAt(details, i))
      meanings[diagnostics[i].code] = rule->meaning;
  }
  Json rules = Json::array();
  for (const auto& [code, meaning] : meanings) {
    rules.push_back({{"id", code}, {"shortDescription", sarifMessage(meaning)}});
  }
  return rules;
}

Json each(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details,
          Json (*spell)(const Diagnostic&, const RuleDetails*)) {
  Json items = Json::array();
  for (std::size_t i = 0; i < diagnostics.size(); ++i) {
    items.push_back(spell(diagnostics[i], detailsAt(details, i)));
  }
  return items;
}

}  // namespace

std::string toJson(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details) {
  return jsonText({{"version", 1}, {"diagnostics", each(diagnostics, details, entryFor)}});
}

std::string toSarif(std::span<const Diagnostic> diagnostics, std::span<const RuleDetails> details) {
  const Json driver{
      {"name", "milane"}, {"version", MILANE_VERSION}, {"rules", sarifRules(diagnostics, details)}};
  const Json run{{"tool", {{"driver", driver}}},
                 {"columnKind", "unicodeCodePoints"},
                 {"results", each(diagnostics, details, sarifResult)}};
  return jsonText({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                   {"version", "2.1.0"},
                   {"runs", Json::array({run})}});
}

}  // namespace milane::tools
