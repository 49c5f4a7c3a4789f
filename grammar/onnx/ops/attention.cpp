// Attention, and rotary position embeddings.
#include <array>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

/// [batch, tokens, width] -> [batch, tokens, heads, width / heads].
Term inHeads(const Node& node, const Term& x, int64_t heads) {
  const int64_t width = x.fixedExtent(2);
  node.require(width > 0 && width % heads == 0, "{} heads do not divide a width of {}", heads,
               width);
  return x.reshape(concat({x.sizes(0, 2), x.emitter().integers({heads, width / heads})}));
}

/// The reverse.
Term withHeadsJoined(const Term& x) {
  return x.reshape(concat({x.sizes(0, 2), x.size(2) * x.size(3)}));
}

/// [batch, heads, tokens, size], with each head repeated so that there are `heads`.
Term withHeadsRepeated(const Node& node, const Term& x, int64_t heads) {
  const int64_t own = x.extent(1);
  if (own == heads || own == 1 || own == unknownSize || heads == unknownSize) return x;
  node.require(own > 0 && heads % own == 0, "{} heads of queries cannot share {} of keys", heads,
               own);
  const Term repeated =
      x.unsqueeze({2}).apply(Op::tile, {{"reps", Shape{1, 1, heads / own, 1, 1}}});
  return repeated.reshape(concat({x.size(0), x.emitter().integers({heads}), x.sizes(2, 4)}));
}

/// Which keys each query may see, by their positions alone. Null if it sees all.
Term visibleByPosition(const Node& node, const Term& query, const Term& key) {
  const Term keys = countTo(key.size(2));
  const Term lengths = node.has(6) ? node[6].along(0, 4) : Term();
  Term queries = countTo(query.size(2)).unsqueeze({1});
  if (node.has(4)) {
    queries = queries + node[4].size(2);
  } else if (lengths) {
    queries = queries + (lengths - query.size(2));
  }
  Term visible = lengths ? less(keys, lengths) : Term();
  const auto limit = [&](int64_t most, const Term& from, const Term& to) {
    if (most < 0) return;
    const Term isNear = atMost(to - from, static_cast<double>(most));
    visible = visible ? both(visible, isNear) : isNear;
  };
  limit(node.flag("is_causal") ? 0 : -1, queries, keys);
  limit(node.integer("right_window_size", -1), queries, keys);
  limit(node.integer("left_window_size", -1), keys, queries);
  return visible;
}

/// What is added to the scores; null if nothing is.
Term attentionBias(const Node& node, const Term& query, const Term& key) {
  const Term zero = query.like(0);
  Term bias = node.optional(3);
  if (bias && bias.dtype() == boolean) bias = select(bias, zero, -INFINITY);
  if (bias) bias = bias.cast(query.dtype());
  // From opset 24, a mask may stop short of the last keys.
  if (bias && node.opset() >= 24 &&
      (bias.extent(-1) != key.extent(2) || key.extent(2) == unknownSize)) {
    const Term widths =
        concat({node.emitter().integers(Shape(2 * bias.rank() - 1)), key.size(2) - bias.size(-1)});
    bias = bias.apply(Op::pad, {{"pad", widths}, {"constant_val", -INFINITY}});
  }
  const Term visible = visibleByPosition(node, query, key);
  return visible ? select(visible, bias ? bias : zero, -INFINITY) : bias;
}

Results attention(const Node& node) {
  node.requireRank(0, 3, 4);
  const bool isFlat = node[0].rank() == 3;
  const auto byHead = [&](int64_t input, std::string_view heads) {
    node.requireRank(input, node[0].rank(), node[0].rank());
    node.ignore({heads});
    return isFlat ? inHeads(node, node[input], node.count(heads)).moveAxis(2, 1) : node[input];
  };
  const auto afterPast = [&](int64_t past, const Term& now) {
    return node.has(past) ? concat({node[past], now}, 2) : now;
  };
  const Term query = byHead(0, "q_num_heads");
  const Term key = afterPast(4, byHead(1, "kv_num_heads")),
             value = afterPast(5, byHead(2, "kv_num_heads"));
  const double scale =
      node.hasAttribute("scale") ? node.real("scale") : 1 / std::sqrt(query.fixedExtent(3));

  // `qk_matmul_output_mode` picks one of these.
  std::array<Term, 4> stages;
  stages[0] = matmul(query * scale, withHeadsRepeated(node, key, query.extent(1)), true);
  const double cap = node.real("softcap", 0);
  stages[1] = cap > 0 ? (stages[0] / cap).apply(Op::tanh) * cap : stages[0];
  const Term bias = attentionBias(node, query, key);
  stages[2] = bias ? stages[1] + bias : stages[1];
  stages[3] = stages[2]
                  .cast(node.type("softmax_precision", query.dtype()))
                  .apply(Op::softmax, {{"axis", -1}})
                  .cast(query.dtype());
  if (bias) {
    const Term isBlind = equal(bias.reduce(Op::reduce_max, {-1}), -INFINITY);
    const std::optional<Tensor> known = isBlind.known();
    const bool isPlainlyCausal =
        !node.has(3) && !node.has(6) && node.integer("left_window_size", -1) < 0;
    if (!isPlainlyCausal && (!known || llvm::is_contained(Elements<bool>(*known), true)))
      stages[3] = select(isBlind, 0, stages[3]);
  }
  const Term result =
      matmul(stages[3], withHeadsRepeated(node, value, query.extent(1)).cast(query.dtype()));
  const int64_t mode = node.integer("qk_matmul_output_mode", 0);
  node.require(mode >= 0 && mode < std::ssize(stages), "there is no output mode {}", mode);
  return {isFlat ? withHeadsJoined(result.moveAxis(1, 2)) : result, key, value, stages[mode]};
}

Results rotaryEmbedding(const Node& node) {
  node.requireRank(0, 3, 4);
  node.ignore({"num_heads"});
  const bool isFlat = node[0].rank() == 3;
  const Term x = isFlat ? inHeads(node, node[0], node.count("num_heads")) : node[0];
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const int64_t size = given == 0 ? x.fixedExtent(3) : given;
  const auto angles = [&](int64_t input) {
    return (node.has(3) ? node[input].gather(0, node[3]) : node[input]).unsqueeze({isFlat ? 2 : 1});
  };
  const Term cos = angles(1), sin = angles(2);
  const bool isInterleaved = node.flag("interleaved");
  const Term a = isInterleaved ? x.slice(3, 0, size, 2) : x.slice(3, 0, size / 2);
  const Term b = isInterleaved ? x.slice(3, 1, size, 2) : x.slice(3, size / 2, size);
  const Term turned = node.emitter().make(Op::concat, {{"values", cos * a - sin * b},
                                                       {"values", sin * a + cos * b},
                                                       {"axis", 3},
                                                       {"interleave", isInterleaved}});
  const Term result = concat({turned, x.slice(3, size)}, 3);
  return isFlat ? withHeadsJoined(result) : result;
}

}  // namespace

Operators attentionOperators() {
  static constexpr Operator all[] = {
      {"Attention", attention},
      {"RotaryEmbedding", rotaryEmbedding},
  };
  return all;
}

}  // namespace milane::grammar::onnx
