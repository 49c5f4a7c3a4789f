#include "ir/schema/op_table.h"

#include <algorithm>
#include <stdexcept>

namespace milane::ir {

#define MILANE_OP_FAMILY(declareFamily) void declareFamily(OpTable& ops);
#include "ir/ops/families.def"
#undef MILANE_OP_FAMILY

OpTable::OpTable() {
#define MILANE_OP_FAMILY(declareFamily) declareFamily(*this);
#include "ir/ops/families.def"
#undef MILANE_OP_FAMILY
  // This stops the build, which runs it to generate the builder.
  for (const Op op : ops()) {
    if (versions(op).empty()) throw std::logic_error(fmt::format("Op::{} is not declared", op));
  }
}

const OpTable& OpTable::get() {
  static auto* const table = new OpTable;  // Never freed: it outlives every program.
  return *table;
}

const OpDef* OpTable::find(Op op, Opset opset) const {
  const auto defs = versions(op);
  const auto later = std::ranges::upper_bound(defs, opset, {}, &OpDef::since);
  return later == defs.begin() ? nullptr : *(later - 1);
}

std::vector<std::string_view> OpTable::names() {
  std::vector<std::string_view> result;
  for (const Op op : ops()) result.push_back(toString(op));
  return result;
}

Declaration OpTable::declare(Op op, std::string_view doc, Opset since) {
  return add({.kind = op, .name = toString(op), .doc = doc, .since = since});
}

Declaration OpTable::add(OpDef def) {
  OpDef& stored = defs_.emplace_back(std::move(def));
  versions_[static_cast<int>(stored.kind)].push_back(&stored);
  return {*this, stored};
}

template <class Field, class Given>
Declaration& Declaration::set(Field OpDef::* field, Given value) {
  def_->*field = value;
  return *this;
}

template <class Field>
Declaration& Declaration::setInAll(Field OpDef::* field, Field value) {
  for (OpDef* def : table_->versions_[static_cast<int>(def_->kind)]) def->*field = value;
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
Declaration& Declaration::axes(AxisRule rule) {
  if (rule != AxisRule::fixed && rule != AxisRule::aligned) fails(Fails::never);
  return set(&OpDef::axes, rule);
}
Declaration& Declaration::effect(Effect effect) { return set(&OpDef::effect, effect); }
Declaration& Declaration::movesElements() { return set(&OpDef::movesElements, true); }
Declaration& Declaration::readsOnlyType() { return set(&OpDef::readsOnlyType, true); }
Declaration& Declaration::compressed() { return set(&OpDef::isCompressed, true); }
Declaration& Declaration::takesAttributes(bool takes) {
  return set(&OpDef::takesAttributes, takes);
}
Declaration& Declaration::doc(std::string_view text) { return set(&OpDef::doc, text); }

Declaration& Declaration::work(int64_t (*count)(const Call&)) {
  return setInAll(&OpDef::work, count);
}
Declaration& Declaration::sums(Sums kind, std::string_view weight) {
  return setInAll(&OpDef::sums, kind).setInAll(&OpDef::weight, weight);
}
Declaration& Declaration::fails(Fails when) { return setInAll(&OpDef::fails, when); }
Declaration& Declaration::idempotent() { return setInAll(&OpDef::isIdempotent, true); }
Declaration& Declaration::trustedOnAne() { return setInAll(&OpDef::isTrustedOnAne, true); }

Declaration Declaration::revise(Opset opset) {
  OpDef later = *def_;
  later.since = opset;
  return table_->add(std::move(later));
}

}  // namespace milane::ir
