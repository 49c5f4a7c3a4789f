#include <cmath>
#include <numeric>

#include "ir/builder/cache_builder.h"
#include "ir/tensor/half.h"
#include "milane/layers.h"
#include "milane/ops.h"

namespace milane {
namespace {

using ir::CacheBuilder;
using ir::LayerCall;
using std::int64_t;

/// [batch, tokens, heads * size] -> [batch, heads, tokens, size].
/// Going through `graph` refuses a Value of another one before anything is added to that.
Value splitHeads(Graph graph, const Value& x, std::int64_t headSize) {
  const Shape& shape = x.shape();
  const Shape apart{shape[0], shape[1], shape[2] / headSize, headSize};
  return transpose(graph.op("reshape", {{"x", x}, {"shape", apart}}).front(), {0, 2, 1, 3});
}

Value joinHeads(const Value& x) {
  const Shape& shape = x.shape();
  return reshape(transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

std::vector<double> frequenciesOf(const LayerCall& call, int64_t headSize, double base) {
  call.require(headSize % 2 == 0, Code::argumentValue,
               "to be rotated, the head size must be even, but is {}", headSize);
  call.require(base > 0, Code::argumentValue, "the rotary base must be positive, but is {}", base);
  std::vector<double> frequencies(headSize / 2);
  for (std::size_t i = 0; i < frequencies.size(); ++i) {
    frequencies[i] =
        std::pow(base, -static_cast<double>(i) / static_cast<double>(frequencies.size()));
  }
  return frequencies;
}

/// Turns heads, which are [batch, heads, tokens, size].
struct Rotation {
  /// The first half of `sines` is negated.
  Argument cosines, sines;

  /// For the positions from `start` on.
  static Rotation from(const std::vector<double>& frequencies, int64_t start, int64_t tokens) {
    std::vector<float> cosines, sines;
    for (int64_t token = 0; token < tokens; ++token) {
      for (const double sign : {-1, 1}) {
        for (const double frequency : frequencies) {
          const double angle =
              (static_cast<double>(start) + static_cast<double>(token)) * frequency;
          cosines.push_back(static_cast<float>(std::cos(angle)));
          sines.push_back(static_cast<float>(sign * std::sin(angle)));
        }
      }
    }
    const Shape shape{tokens, 2 * std::ssize(frequencies)};
    return {Tensor(shape, cosines), Tensor(shape, sines)};
  }

  /// For int32 `positions` of [batch, tokens]. `compile` leaves these angles in fp32.
  static Rotation at(const std::vector<double>& frequencies, const Value& positions, DType dtype) {
    std::vector<double> signs(frequencies.size());
    std::ranges::transform(frequencies, signs.begin(), std::negate());
    signs.insert(signs.end(), frequencies.begin(), frequencies.end());
    const Value angles =
        cast(expand_dims(positions, {1, 3}), fp32) * Tensor({std::ssize(signs)}, signs);
    const Value cosines = cast(cos(angles), dtype);
    return {cosines, cast(sin(angles), dtype)};
  }

  Value operator()(const Value& x) const {
    const std::vector<Value> halves = split(x, -1, {.num_splits = 2});
    const Value straight = x * cosines;
    return straight + concat({halves[1], halves[0]}, -1) * sines;
  }
};

/// [queries, keys]: 0 where a key is among the last `window` up to its query.
Tensor causalMask(int64_t queries, int64_t keys, int64_t window) {
  std::vector<float> mask(queries * keys, float{ir::maskedScore});
  for (int64_t query = 0; query < queries; ++query) {
    const int64_t end = keys - queries + query + 1;
    const auto row = mask.begin() + query * keys;
    std::fill(row + std::max<int64_t>(end - window, 0), row + end, 0);
  }
  return {{queries, keys}, mask};
}

/// What to add to the scores, to hide the keys that are not `isSeen`.
Value hiding(const Value& isSeen, DType dtype) {
  return select(isSeen, isSeen.graph().constant(0, dtype), ir::maskedScore);
}

void checkAttention(const LayerCall& call, const Value& query, const Value& key, const Value& value,
                    int64_t headSize, const AttentionOptions& options) {
  call.requireHeads("query", query, headSize);
  call.requireHeads("key", key, headSize);
  const Shape& q = query.shape();
  const Shape& k = key.shape();
  call.requireShape(value.shape(call.where) == k, "value", value, "have the shape of 'key'");
  call.requireShape(k[0] == q[0], "key", key, fmt::format("have a batch of {}", q[0]));
  call.requireShape(q[2] % k[2] == 0, "key", key,
                    fmt::format("have a number of heads that divides {}", q[2] / headSize));
  call.requireShape(options.cache ? k[1] == q[1] : !options.causal || k[1] >= q[1], "key", key,
                    fmt::format("have a token for each of the {} queries", q[1]));
  call.require(key.dtype() == query.dtype() && value.dtype() == query.dtype(), Code::argumentType,
               "'query', 'key' and 'value' must have one element type");
  const auto given = std::ssize(options.rotary_frequencies);
  call.require(given == 0 || (2 * given == headSize && !options.rotary_base), Code::argumentValue,
               "'rotary_frequencies' must have one for each pair of {} features, and come without "
               "'rotary_base'",
               headSize);
  call.require(options.causal || (!options.cache && !options.window), Code::argumentValue,
               "a cache or a window needs 'causal'");
  call.require(options.window.value_or(1) > 0, Code::argumentValue, "the window must be positive");
  if (options.length) {
    call.requireShape(options.length->shape(call.where) == Shape{q[0]}, "length", *options.length,
                      "have an element for each sequence");
  }
  if (!options.cache) return;
  call.require(!options.length && !options.mask, Code::argumentValue,
               "a cache makes its own mask, from its count");
  CacheBuilder::of(*options.cache).requireLayer(call, key);
}

/// `x` is [batch, heads, queries, any], and `y` has fewer heads. Each serves a group of those of
/// `x`.
Value groupedProduct(const Value& x, const Value& y, bool transposesY) {
  const Shape& a = x.shape();
  const Shape& b = y.shape();
  if (a[1] == b[1]) return matmul(x, y, {.transpose_y = transposesY});
  const Value groups = reshape(x, {b[0] * b[1], a[1] / b[1], a[2], a[3]});
  const Value product =
      matmul(groups, reshape(y, {b[0] * b[1], 1, b[2], b[3]}), {.transpose_y = transposesY});
  return reshape(product, {a[0], a[1], a[2], product.shape()[3]});
}

Value attendAtOnce(Value q, Value k, const Value& v, const std::vector<double>& frequencies,
                   const AttentionOptions& options) {
  const int64_t queries = q.shape()[2], keys = k.shape()[2];
  if (!frequencies.empty()) {
    q = Rotation::from(frequencies, keys - queries, queries)(q);
    k = Rotation::from(frequencies, 0, keys)(k);
  }
  Value scores = groupedProduct(q, k, true);
  if (options.causal && (queries > 1 || options.window)) {
    scores = scores + causalMask(queries, keys, options.window.value_or(keys));
  }
  if (options.length) {
    std::vector<std::int32_t> places(keys);
    std::iota(places.begin(), places.end(), 0);
    scores = scores +
             hiding(Tensor({keys}, places) < reshape(*options.length, {-1, 1, 1, 1}), q.dtype());
  }
  if (const std::optional<Value>& mask = options.mask) {
    scores = scores + (mask->dtype() == boolean ? hiding(*mask, q.dtype()) : *mask);
  }
  return groupedProduct(softmax(scores), v, false);
}

Value attendToCache(const Value& q, Value k, const Value& v, const std::vector<double>& frequencies,
                    CacheBuilder& cache, std::optional<int64_t> window) {
  const auto turned = [&](const Value& x, const Value& positions) {
    return frequencies.empty() ? x : Rotation::at(frequencies, positions, x.dtype())(x);
  };
  k = transpose(turned(k, cache.positions), {0, 1, 3, 2});
  const CacheBuilder::Layer fresh{k, transpose(v, {0, 1, 3, 2})};
  const auto [keys, values] = cache.joined(fresh);
  const int64_t capacity = cache.options.room.capacity,
                pinned = cache.options.room.pinned.value_or(0);
  Value scores;
  if (pinned == 0 || frequencies.empty()) {
    scores = groupedProduct(turned(q, cache.positions), keys, false);
  } else {
    // A model has never seen a key as far away as the pinned ones come to be. So to them, a query
    // is no further than the end of the cache.
    const Value near = turned(q, minimum(cache.positions, capacity - 1));
    const Value first = groupedProduct(near, keys[{Ellipsis{}, Slice{0, pinned}}], false);
    const Value own = turned(q, cache.positions);
    scores = concat({first, groupedProduct(own, keys[{Ellipsis{}, Slice{pinned}}], false)}, -1);
  }
  Value mixed =
      groupedProduct(softmax(scores + hiding(cache.visible(window), q.dtype())), values, true);
  cache.keep(fresh);
  return mixed;
}

}  // namespace

Value rotary_embedding(const Value& x, int64_t headSize, const RotaryEmbeddingOptions& options,
                       Where where) {
  const LayerCall call{"rotary_embedding", where};
  call.requireHeads("x", x, headSize);
  const auto rotation =
      Rotation::from(frequenciesOf(call, headSize, options.base), options.start, x.shape()[1]);
  const auto body = [&] { return joinHeads(rotation(splitHeads(x.graph(), x, headSize))); };
  return x.graph().scope(call.layer, body, where);
}

Value attention(const Value& query, const Value& key, const Value& value, int64_t headSize,
                const AttentionOptions& options, Where where) {
  const LayerCall call{"attention", where};
  checkAttention(call, query, key, value, headSize, options);
  const std::vector<double> frequencies = options.rotary_base
                                              ? frequenciesOf(call, headSize, *options.rotary_base)
                                              : options.rotary_frequencies;
  Graph graph = query.graph();
  const auto body = [&] {
    const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(headSize)));
    const Value q = splitHeads(graph, query * scale, headSize);
    const Value k = splitHeads(graph, key, headSize);
    const Value v = splitHeads(graph, value, headSize);
    return joinHeads(options.cache ? attendToCache(q, k, v, frequencies,
                                                   CacheBuilder::of(*options.cache), options.window)
                                   : attendAtOnce(q, k, v, frequencies, options));
  };
  return graph.scope(call.layer, body, where);
}

}  // namespace milane
