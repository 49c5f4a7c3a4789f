#include "ir/build_info.h"

#include <algorithm>

#include "ir/module.h"
#include "ir/tensor/elements.h"

namespace milane::ir {
namespace {

constexpr std::string_view integersKey = "milane-integers";

}  // namespace

std::optional<std::string_view> noteOf(const Module& module, std::string_view key) {
  const Literal* info = findAttribute(module.attributes, "buildInfo");
  const Literal* entry = info ? info->entry(key) : nullptr;
  if (!entry || !entry->tensor || entry->type != Type(DType::string, {})) return std::nullopt;
  return stringsOf(*entry->tensor).front();
}

void addNote(Module& module, std::string_view key, std::string_view text) {
  const Type string(DType::string, {});
  const Type dict = Type::dict(string, string);
  auto info = std::ranges::find(module.attributes, "buildInfo", &Attribute::name);
  if (info == module.attributes.end()) info = module.attributes.insert(info, {"buildInfo", {dict}});
  if (info->value.type != dict || info->value.entry(key)) return;
  info->value.members.push_back(Literal::of(stringTensor(key)));
  info->value.members.push_back(Literal::of(stringTensor(text)));
}

Integers integersOf(const Module& module) {
  return noteOf(module, integersKey) == "exact" ? Integers::exact : Integers::wrapping;
}

void demandExactIntegers(Module& module) { addNote(module, integersKey, "exact"); }

}  // namespace milane::ir
