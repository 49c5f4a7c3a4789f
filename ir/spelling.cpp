#include "ir/spelling.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "ir/clone.h"
#include "ir/names.h"
#include "support/printable.h"

namespace milane::ir {
namespace {

constexpr std::string_view escapeStart = "__x", escapeEnd = "__";

bool isSpellable(std::string_view name) { return isIdentifier(name) && !isReservedName(name); }

void renamePorts(Module& module, std::string (*rename)(std::string_view)) {
  for (const auto& function : module.functions) {
    std::vector<std::pair<Value*, std::string>> names;
    for (Value& input : function->body.params()) names.emplace_back(&input, rename(input.name));
    for (Operand& output : function->body.outputs()) {
      if (output.value()->name == output.param)
        names.emplace_back(output.value(), rename(output.param));
      output.param = rename(output.param);
    }
    for (auto& [value, name] : names) value->name = std::move(name);
  }
}

}  // namespace

bool isPortName(std::string_view name) { return !name.empty() && printable(name) == name; }

std::string spelled(std::string_view name) {
  if (isSpellable(name)) return std::string(name);
  const bool hasBadStart = isReservedName(name) || (!name.empty() && llvm::isDigit(name.front()));
  std::string identifier;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool isPlain = llvm::isAlnum(name[i]) || name[i] == '_';
    if (isPlain && (i > 0 || !hasBadStart) && !name.substr(i).starts_with(escapeStart)) {
      identifier += name[i];
    } else {
      identifier.append(escapeStart).append(llvm::toHex(name.substr(i, 1))).append(escapeEnd);
    }
  }
  return identifier;
}

std::string unspelled(std::string_view identifier) {
  std::string name;
  for (llvm::StringRef rest = identifier; !rest.empty();) {
    std::string byte;
    if (rest.substr(0, 3) == llvm::StringRef(escapeStart) &&
        rest.substr(5, 2) == llvm::StringRef(escapeEnd) &&
        llvm::tryGetFromHex(rest.substr(3, 2), byte)) {
      name += byte;
      rest = rest.drop_front(7);
    } else {
      name += rest.front();
      rest = rest.drop_front();
    }
  }
  const bool isMadeSo = name != identifier && isPortName(name) && spelled(name) == identifier;
  return isMadeSo ? name : std::string(identifier);
}

std::unique_ptr<Module> withSpelledPorts(const Module& module) {
  const auto isPlain = [](const std::unique_ptr<Function>& function) {
    const Block& body = function->body;
    return llvm::all_of(body.params(), [](const Value& v) { return isSpellable(v.name); }) &&
           llvm::all_of(body.outputs(), [](const Operand& o) { return isSpellable(o.param); });
  };
  // Text that was only parsed has the names that it was written with, keywords included.
  if (!module.isVerified || llvm::all_of(module.functions, isPlain)) return nullptr;
  std::unique_ptr<Module> copy = clone(module);
  renamePorts(*copy, spelled);
  return copy;
}

void unspellPorts(Module& module) { renamePorts(module, unspelled); }

}  // namespace milane::ir
