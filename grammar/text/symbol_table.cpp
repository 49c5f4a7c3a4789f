#include "grammar/text/symbol_table.h"

#include <algorithm>
#include <functional>

namespace milane::grammar {
namespace {

/// Each suggestion compares every name of the function, so a flood of errors goes without.
constexpr std::size_t mostSuggestions = 50;

bool isBool(Text word) { return word == "true" || word == "false"; }

}  // namespace

void SymbolTable::define(ir::Value& value) {
  const Text name = input_.textAt(value.location);
  const auto [entry, isNew] = values_.try_emplace(name, nullptr);
  if (!blockStarts_.empty()) {
    hidden_.push_back({name, isNew ? std::nullopt : std::optional(entry->second)});
  }
  entry->second = &value;
}

ir::Value* SymbolTable::lookUp(Text name) {
  const auto [entry, isNew] = values_.try_emplace(name, nullptr);
  // A name that is never defined is one mistake, but each bare `true` is another.
  if (isNew || (!entry->second && isBool(name))) undefined_.push_back(name);
  return entry->second;
}

void SymbolTable::leaveBlock() {
  for (; hidden_.size() > blockStarts_.back(); hidden_.pop_back()) {
    const auto& [name, value] = hidden_.back();
    outOfScope_.insert(name);
    if (value) {
      values_[name] = *value;
    } else {
      values_.erase(name);
    }
  }
  blockStarts_.pop_back();
}

void SymbolTable::endFunction() {
  for (Text use : undefined_) {
    if (!input_.endsWith(use)) reportUndefined(use);
  }
  undefined_.clear();
  values_.clear();
  outOfScope_.clear();
}

void SymbolTable::reportUndefined(Text use) {
  Diagnostic& error = input_.diagnostics.error(input_.at(use), Code::undefinedValue,
                                               "{} is not defined", quote(use));
  if (const ir::Value* later = values_.lookup(use)) {
    error.message = fmt::format("{} is used before it is defined", quote(use));
    error.notes.push_back({later->location.position(), "defined here"});
  } else if (const auto inner = outOfScope_.find(use); inner != outOfScope_.end()) {
    error.message += " here";
    error.notes.push_back({input_.at(*inner).position(), "defined here, inside a block"});
  } else if (isBool(use)) {
    error.message = fmt::format("expected a name or a typed constant, found {}", quote(use));
    error.fix = fmt::format("a constant needs its type: bool({})", use);
  } else if (input_.diagnostics.errorCount() <= mostSuggestions) {
    error.fix = suggestionFor(use);
  }
}

std::string SymbolTable::suggestionFor(Text use) const {
  std::vector<std::string_view> names;
  for (const auto& [name, value] : values_) {
    if (value && name.data() < use.data()) names.push_back(name);
  }
  for (Text name : outOfScope_) {
    if (name.data() < use.data()) names.push_back(name);
  }
  // Of equally near names, the latest is the likeliest.
  std::ranges::sort(names, std::greater(), [](Text name) { return name.data(); });
  return didYouMean(use, names);
}

}  // namespace milane::grammar
