#include "ir/module.h"

#include <set>

#include "support/diagnostics.h"

namespace milane::ir {
namespace {

void visitLiteral(Literal& literal, llvm::function_ref<void(Literal&)> visit) {
  visit(literal);
  for (Literal& member : literal.members) visitLiteral(member, visit);
}

}  // namespace

Function& Module::addFunction(std::string name, Opset opset, Location location) {
  Function& function = *functions.emplace_back(std::make_unique<Function>());
  function.name = std::move(name);
  function.opset = opset;
  function.location = std::move(location);
  return function;
}

Function& Module::function(std::string_view name) const {
  if (name.empty() && functions.size() == 1) return *functions.front();
  if (name.empty() && joined) return joined->function();
  if (name.empty()) name = origin.defaultFunction;
  std::vector<std::string_view> names;
  for (const auto& function : functions) {
    if (function->name == (name.empty() ? "main" : name)) return *function;
    names.push_back(function->name);
  }
  failUnknownFunction(name, names, location);
}

std::string defaultInPackage(const Module& module) {
  std::set<std::string> names;
  for (const auto& function : module.functions) names.insert(function->name);
  if (names.contains(module.origin.defaultFunction)) return module.origin.defaultFunction;
  return names.empty() || names.contains("main") ? "main" : *names.begin();
}

void failUnknownFunction(std::string_view name, std::span<const std::string_view> names,
                         const Location& location) {
  Diagnostic error =
      makeError(location, Code::unknownFunction, "there is no function '{}'; the program has {}",
                name.empty() ? "main" : name, listOf(names, "and"));
  error.fix =
      name.empty() ? "choose one, with --function on the command line" : didYouMean(name, names);
  fail(std::move(error));
}

void forEachLiteral(Module& module, llvm::function_ref<void(Literal&)> visit) {
  const auto visitAll = [&](Attributes& attributes) {
    for (Attribute& attribute : attributes) visitLiteral(attribute.value, visit);
  };
  visitAll(module.attributes);
  for (const auto& function : module.functions) {
    visitAll(function->attributes);
    function->body.walk([&](Operation& op) { visitAll(op.attributes); });
  }
}

}  // namespace milane::ir
