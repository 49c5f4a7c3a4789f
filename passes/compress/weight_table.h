// The weights of a program, each once, however many ops and functions use it.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "ir/module.h"
#include "ir/tensor/pool.h"
#include "passes/compress/coding.h"

namespace milane::passes {

/// A plain constant that an op multiplies by, or takes rows from.
struct WeightUse {
  ir::Operand* operand;
  std::int64_t outputAxis = 0;
  /// The operand that it multiplies, and the axis of that which is summed over. Null if there is no
  /// one such operand.
  const ir::Value* input = nullptr;
  std::int64_t inputAxis = 0;
};

std::vector<WeightUse> weightUsesOf(ir::Operation& op);

struct Weight {
  /// With its output channels first.
  Tensor tensor;
  /// Of the constant, else of its first op's result.
  std::string name;
  /// What a user may call it: the names of its ops, of their results, and of the constants.
  std::set<std::string> aliases{};
  bool isEmbedding = false;
  /// The oldest that it is used in.
  ir::Opset opset = ir::Opset::ios18;

  /// The forms to fit, from the smallest up, and those fits.
  std::vector<WeightForm> forms{};
  std::vector<CodedWeight> fits{};
  /// The fit to use. Beyond them, it stays as it is.
  std::size_t choice = 0;

  const CodedWeight* chosen() const { return choice < fits.size() ? &fits[choice] : nullptr; }
  std::int64_t bytesWith(std::size_t fit) const {
    return fit < fits.size() ? fits[fit].bytes() : 2 * tensor.size();
  }
};

class WeightTable {
 public:
  /// In the order of their first uses.
  std::deque<Weight> weights;

  void add(ir::Function& function);
  /// Null for a constant that is no weight, or that no added function has.
  Weight* find(const WeightUse& use) { return find(use, false); }
  /// Makes its ops read the chosen fits. The constants that they read before stay.
  void apply(ir::Function& function);

 private:
  Weight* find(const WeightUse& use, bool adds);

  ir::TensorPool pool_;
  std::map<std::pair<const Tensor*, Shape>, Weight*> byElements_;
  /// Spares reading a tensor again. The tensor keeps its identity from being reused.
  std::map<std::tuple<const void*, DType, Shape, std::int64_t>, std::pair<Tensor, Weight*>>
      byIdentity_;
};

}  // namespace milane::passes
