// Every op that milane knows, and the means to declare one.
#pragma once

#include <array>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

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
  /// An op with any rule but `fixed` or `aligned` takes no indices, and so by default never fails.
  Declaration& axes(AxisRule rule);
  Declaration& effect(Effect effect);
  Declaration& movesElements();
  Declaration& readsOnlyType();
  Declaration& compressed();
  Declaration& takesAttributes(bool takes = true);
  Declaration& doc(std::string_view text);

  // These apply to the op's earlier definitions too.
  Declaration& work(int64_t (*count)(const Call&));
  Declaration& sums(Sums kind, std::string_view weight = {});
  Declaration& fails(Fails when);
  Declaration& idempotent();
  Declaration& trustedOnAne();

  /// Starts the op's definition in a later opset, as a copy of this one.
  Declaration revise(Opset opset);

 private:
  template <class Field, class Given>
  Declaration& set(Field OpDef::* field, Given value);
  template <class Field>
  Declaration& setInAll(Field OpDef::* field, Field value);

  OpTable* table_;
  OpDef* def_;
};

class OpTable {
 public:
  static const OpTable& get();

  /// The definition in force in `opset`; null if there is none.
  const OpDef* find(Op op, Opset opset) const;
  /// Oldest first. None for an opaque op.
  std::span<const OpDef* const> versions(Op op) const { return versions_[static_cast<int>(op)]; }
  static auto ops() {
    return llvm::map_range(llvm::seq<int>(0, opCount), [](int i) { return static_cast<Op>(i); });
  }
  static std::vector<std::string_view> names();

  /// `doc` is a sentence or two, with parameters in backquotes. All strings must be literals.
  Declaration declare(Op op, std::string_view doc, Opset since = Opset::ios15);

 private:
  friend class Declaration;
  OpTable();
  Declaration add(OpDef def);

  std::deque<OpDef> defs_;
  std::array<std::vector<OpDef*>, opCount + 1> versions_;
};

}  // namespace milane::ir
