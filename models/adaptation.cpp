#include "models/adaptation.h"

#include <cmath>
#include <random>
#include <set>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "ir/tensor/deferred.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/matmul.h"
#include "models/decoder.h"

namespace milane::models {
namespace {

constexpr const char *peftPrefix = "base_model.model.", *suffixOfA = ".lora_A.weight",
                     *suffixOfB = ".lora_B.weight";

}  // namespace

Adapter newAdapter(const Matrices& matrices, const std::string& body,
                   const AdapterOptions& options) {
  constexpr std::int64_t highestRank = 4096;
  if (options.rank < 1 || options.rank > highestRank || !(options.alpha > 0) ||
      std::isinf(options.alpha)) {
    fail({}, Code::badOption,
         "the rank must be from 1 to {} and alpha above 0, but they are {} and {}", highestRank,
         options.rank, options.alpha);
  }
  const auto isTarget = [](const std::string& matrix, const std::string& target) {
    return matrix == target || matrix.ends_with("." + target);
  };
  for (const std::string& target : options.targets) {
    if (llvm::any_of(matrices, [&](const auto& matrix) { return isTarget(matrix.first, target); }))
      continue;
    std::set<std::string> names;
    for (const auto& [name, shape] : matrices) names.insert(name.substr(name.rfind('.') + 1));
    fail({}, Code::badOption, "no matrix is called '{}'; there are {}", target,
         fmt::join(names, ", "));
  }
  const std::vector<std::string> targets =
      options.targets.empty() ? std::vector<std::string>{"q_proj", "v_proj", "c_attn"}
                              : options.targets;
  Adapter adapter{options.rank, options.alpha};
  std::mt19937_64 random(options.seed);
  for (const auto& [name, shape] : matrices) {
    if (llvm::none_of(targets, [&](const std::string& target) { return isTarget(name, target); }))
      continue;
    // As PEFT starts them.
    std::vector<float> a(options.rank * shape[1]);
    for (float& value : a)
      value = static_cast<float>((static_cast<double>(random() >> 11) * 0x1p-52 - 1) /
                                 std::sqrt(shape[1]));
    const std::string stem = fmt::format("{}{}.{}", peftPrefix, body, name);
    adapter.weights[stem + suffixOfA] = Tensor({options.rank, shape[1]}, a);
    adapter.weights[stem + suffixOfB] = Tensor::zeros(fp32, {shape[0], options.rank});
  }
  return adapter;
}

Adaptation::Adaptation(const Adapter& adapter, const Matrices& matrices)
    : scale(adapter.alpha / static_cast<double>(adapter.rank)) {
  if (adapter.weights.empty() || !std::isfinite(scale))
    fail({}, Code::badConfig, "the adapter needs weights, a rank and an alpha");
  for (const auto& [name, weight] : adapter.weights) {
    llvm::StringRef rest = name;
    const bool isA = rest.consume_back(suffixOfA);
    const bool isLora = (isA || rest.consume_back(suffixOfB)) && rest.consume_front(peftPrefix);
    for (const char* body : bodyNames) rest.consume_front(std::string(body) + ".");
    const auto matrix = matrices.find(rest.str());
    if (!isLora || matrix == matrices.end()) {
      fail({}, Code::badConfig,
           "the adapter has '{}', which is no LoRA of a matrix in this model's layers", name);
    }
    const Shape shape =
        isA ? Shape{adapter.rank, matrix->second[1]} : Shape{matrix->second[0], adapter.rank};
    if (weight.shape() != shape || !ir::isFloat(weight.dtype())) {
      fail({}, Code::badConfig,
           "the adapter's '{}' must be floats of shape {} for this model, but has shape {}", name,
           shape, weight.shape());
    }
    Pair& pair = pairs_[matrix->first];
    (isA ? pair.nameOfA : pair.nameOfB) = name;
    (isA ? pair.a : pair.b) = weight.to(fp32);
  }
  for (const auto& [matrix, pair] : pairs_) {
    if (pair.nameOfA.empty() || pair.nameOfB.empty())
      fail({}, Code::badConfig, "the adapter has only one of A and B for '{}'", matrix);
  }
}

const Adaptation::Pair* Adaptation::find(const std::string& matrix) const {
  const auto found = pairs_.find(matrix);
  return found == pairs_.end() ? nullptr : &found->second;
}

const Tensor& Adaptation::merged(const std::string& matrix, const Tensor& weight) {
  const auto [entry, isNew] = merged_.try_emplace(matrix);
  if (!isNew) return entry->second;
  const Pair& pair = pairs_.at(matrix);
  const auto add = [factor = static_cast<float>(scale)](float base, float change) {
    return base + factor * change;
  };
  return entry->second =
             ir::zipElements<float>(ir::evaluated(weight), ir::matmul(pair.b, false, pair.a, false),
                                    weight.shape(), add)
                 .to(fp16);
}

}  // namespace milane::models
