#include "tools/doctor/bare_program.h"

#include <vector>

#include <fmt/ranges.h>

#include "codegen/folder/model_folder.h"
#include "runtime/ane/errors.h"

namespace milane::probing {

using ane::Id;

BareProgram::BareProgram(const ane::Frameworks& frameworks, const std::filesystem::path& folder)
    : foundation(frameworks.foundation),
      api{frameworks.runtime},
      client(api.sharedConnection()),
      model(api.modelAt(foundation.folderUrl(folder), foundation.string("milane-doctor"))) {
  if (!client || !model) ane::failDevice({}, "Apple's framework made no client, or no model");
  if (const auto answer = whyNot(api.compile, ane::optionsForMil(foundation))) {
    ane::failDevice({}, "Apple's framework could not compile this program: {}", *answer);
  }
  if (const auto answer = whyNot(api.load, foundation.dictionary())) {
    api.purge(client, model);
    ane::failDevice({}, "Apple's framework could not load this program: {}", *answer);
  }
}

BareProgram::~BareProgram() {
  try {
    whyNot(api.unload, foundation.dictionary());
    api.purge(client, model);
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
  }
}

BareProgram::Procedure BareProgram::procedure(const char* function) const {
  Id description = foundation.entry(api.attributes(model), "ANEFModelDescription");
  const auto id = foundation.integer(foundation.entry(
      foundation.entry(description, "kANEFModelProcedureNameToIDMapKey"), function));
  const auto listed = [&](Id dictionary, const char* key) {
    return foundation.elements(foundation.entry(dictionary, key)).value_or(std::vector<Id>());
  };
  for (Id entry : listed(description, "ANEFModelProcedures")) {
    if (!id || foundation.integer(foundation.entry(entry, "ANEFModelProcedureID")) != id) continue;
    const auto onlySymbol = [&](const char* key) {
      const std::vector<Id> symbols = listed(entry, key);
      return symbols.size() == 1 ? foundation.integer(symbols.front()) : std::nullopt;
    };
    const auto input = onlySymbol("ANEFModelInputSymbolIndexArray");
    const auto output = onlySymbol("ANEFModelOutputSymbolIndexArray");
    if (input && output) return {*id, *input, *output};
  }
  ane::failDevice({}, "the loaded model has no procedure '{}' with one input and one output: {}",
                  function, foundation.description(description).value_or("it has no description"));
}

std::string BareProgram::answerIn(Id error) const {
  std::vector<std::string> links;
  for (const auto& [domain, code, description] : foundation.errorChain(error)) {
    links.push_back(fmt::format("{} code {}: {}", domain, code, description));
  }
  return links.empty() ? "it gave no reason" : fmt::format("{}", fmt::join(links, "; caused by "));
}

}  // namespace milane::probing
