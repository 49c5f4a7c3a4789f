// Every op that milane knows, and the means to declare one.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "ir/schema/op_def.h"

namespace milane::ir {

class OpTable;

/// Fills in one OpDef. See op_def.h for what each field means.
class Declaration {
 public:
  Declaration(OpTable& table, OpDef& def) : table_(&table), def_(&def) {}

  /// Adds a parameter, or replaces the one of that name. Their order is that of Apple's reference.
  Declaration& param(Param param);
  Declaration& without(std::string_view paramName);
  Declaration& where(TypeVariable variable, DTypeSet dtypes);
  Declaration& infer(InferOne function);
  Declaration& infer(int resultCount, InferMany function);
  Declaration& evaluate(EvaluateOne function);
  Declaration& evaluate(EvaluateMany function);
  Declaration& blocks(int count);
  Declaration& axes(AxisRule rule);
  Declaration& effect(Effect effect);
  Declaration& movesElements();
  Declaration& readsOnlyType();
  Declaration& compressed();
  Declaration& takesAttributes(bool takes = true);
  Declaration& doc(std::string_view text);

  /// Starts the op's definition in a later opset, as a copy of this one.
  Declaration revise(Opset opset);

 private:
  template <class Field, class Given>
  Declaration& set(Field OpDef::* field, Given value);

  OpTable* table_;
  OpDef* def_;
};

class OpTable {
 public:
  /// Each op's definitions, oldest first.
  using Versions = std::map<std::string_view, std::vector<const OpDef*>>;

  static const OpTable& get();

  /// The definition in force in `opset`; null if there is none.
  const OpDef* find(std::string_view name, Opset opset) const;
  const Versions& versions() const;
  std::vector<std::string_view> names() const;

  /// `doc` is a sentence or two, with parameters in backquotes. All strings must be literals.
  Declaration declare(std::string_view name, std::string_view doc, Opset since = Opset::ios15);

 private:
  friend class Declaration;
  OpTable() = default;
  Declaration add(OpDef def);

  /// Declaring every op takes longer than checking a small file, so it goes only as far as `name`.
  const std::vector<const OpDef*>* declareUpTo(std::string_view name) const;

  mutable std::mutex declaring_;
  mutable std::atomic<std::size_t> familiesDeclared_ = 0;
  std::deque<OpDef> defs_;
  Versions versions_;
};

}  // namespace milane::ir
