#include "ir/schema/op_table.h"

#include <algorithm>

namespace milane::ir {

#define MILANE_OP_FAMILY(declareFamily) void declareFamily(OpTable& ops);
#include "ir/ops/families.def"
#undef MILANE_OP_FAMILY

namespace {

constexpr void (*families[])(OpTable&) = {
#define MILANE_OP_FAMILY(declareFamily) declareFamily,
#include "ir/ops/families.def"
#undef MILANE_OP_FAMILY
};

}  // namespace

const OpTable& OpTable::get() {
  static auto* const table = new OpTable;  // Never freed: it outlives every program.
  return *table;
}

const std::vector<const OpDef*>* OpTable::declareUpTo(std::string_view name) const {
  std::unique_lock lock(declaring_, std::defer_lock);
  if (familiesDeclared_ < std::size(families)) lock.lock();
  for (;; ++familiesDeclared_) {
    if (const auto entry = versions_.find(name); entry != versions_.end()) return &entry->second;
    if (familiesDeclared_ == std::size(families)) return nullptr;
    families[familiesDeclared_](const_cast<OpTable&>(*this));
  }
}

const OpDef* OpTable::find(std::string_view name, Opset opset) const {
  const std::vector<const OpDef*>* defs = declareUpTo(name);
  if (!defs) return nullptr;
  const auto later = std::ranges::upper_bound(*defs, opset, {}, &OpDef::since);
  return later == defs->begin() ? nullptr : *(later - 1);
}

const OpTable::Versions& OpTable::versions() const {
  declareUpTo({});
  return versions_;
}

std::vector<std::string_view> OpTable::names() const {
  std::vector<std::string_view> result;
  result.reserve(versions().size());
  for (const auto& [name, defs] : versions_) result.push_back(name);
  return result;
}

Declaration OpTable::declare(std::string_view name, std::string_view doc, Opset since) {
  return add({.name = name, .doc = doc, .since = since});
}

Declaration OpTable::add(OpDef def) {
  OpDef& stored = defs_.emplace_back(std::move(def));
  versions_[stored.name].push_back(&stored);
  return {*this, stored};
}

template <class Field, class Given>
Declaration& Declaration::set(Field OpDef::* field, Given value) {
  def_->*field = value;
  return *this;
}

Declaration& Declaration::param(Param param) {
  const auto existing = std::ranges::find(def_->params, param.name, &Param::name);
  if (existing == def_->params.end()) {
    def_->params.push_back(std::move(param));
  } else {
    *existing = std::move(param);
  }
  return *this;
}

Declaration& Declaration::without(std::string_view paramName) {
  std::erase_if(def_->params, [&](const Param& param) { return param.name == paramName; });
  return *this;
}

Declaration& Declaration::where(TypeVariable variable, DTypeSet dtypes) {
  def_->variables[variable] = dtypes;
  return *this;
}

Declaration& Declaration::infer(InferOne function) { return set(&OpDef::infer, function); }

Declaration& Declaration::infer(int resultCount, InferMany function) {
  return set(&OpDef::resultCount, resultCount).set(&OpDef::infer, function);
}

Declaration& Declaration::evaluate(EvaluateOne function) { return set(&OpDef::evaluate, function); }
Declaration& Declaration::evaluate(EvaluateMany function) {
  return set(&OpDef::evaluate, function);
}
Declaration& Declaration::blocks(int count) { return set(&OpDef::blockCount, count); }
Declaration& Declaration::axes(AxisRule rule) { return set(&OpDef::axes, rule); }
Declaration& Declaration::effect(Effect effect) { return set(&OpDef::effect, effect); }
Declaration& Declaration::movesElements() { return set(&OpDef::movesElements, true); }
Declaration& Declaration::readsOnlyType() { return set(&OpDef::readsOnlyType, true); }
Declaration& Declaration::compressed() { return set(&OpDef::isCompressed, true); }
Declaration& Declaration::takesAttributes(bool takes) {
  return set(&OpDef::takesAttributes, takes);
}
Declaration& Declaration::doc(std::string_view text) { return set(&OpDef::doc, text); }

Declaration Declaration::revise(Opset opset) {
  OpDef later = *def_;
  later.since = opset;
  return table_->add(std::move(later));
}

}  // namespace milane::ir
