// Only public headers, so that anyone could have written these layers, or can copy and change one.
#include "milane/layers.h"

#include <algorithm>
#include <cmath>

#include "ir/tensor/half.h"
#include "milane/ops.h"

namespace milane {
namespace {

/// Checks the arguments of one call of a layer.
struct LayerCall {
  std::string layer;
  Where where;

  [[noreturn]] void reject(const char* code, const std::string& message) const {
    Diagnostic error;
    error.code = code;
    error.message = layer + ": " + message;
    error.position.file = where.file_name();
    error.position.line = static_cast<int>(where.line());
    throw Error({std::move(error)});
  }

  [[noreturn]] void rejectShape(const std::string& name, const Value& x,
                                const std::string& expected) const {
    std::string sizes;
    for (const std::int64_t size : x.shape()) {
      sizes += (sizes.empty() ? "" : ", ") + (size == unknownSize ? "?" : std::to_string(size));
    }
    reject("shape-mismatch", "'" + name + "' must " + expected + ", but has shape [" + sizes + "]");
  }

  void requireHeads(const std::string& name, const Value& x, std::int64_t headSize) const {
    if (headSize < 1) {
      reject("argument-value",
             "the head size must be positive, but is " + std::to_string(headSize));
    }
    const Shape& shape = x.shape(where);
    if (shape.size() != 3 || std::ranges::min(shape) < 1 || shape[2] % headSize != 0) {
      rejectShape(name, x,
                  "be [batch, tokens, heads * " + std::to_string(headSize) + "] with known sizes");
    }
  }

  void requireRotation(std::int64_t headSize, double base) const {
    if (headSize % 2 != 0) {
      reject("argument-value",
             "to be rotated, the head size must be even, but is " + std::to_string(headSize));
    }
    if (!(base > 0)) {
      reject("argument-value", "the rotary base must be positive, but is " + std::to_string(base));
    }
  }
};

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

/// `x` is [batch, heads, tokens, size].
Value rotateHeads(const Value& x, double base, std::int64_t start) {
  const std::int64_t tokens = x.shape()[2];
  const std::int64_t size = x.shape()[3];
  const std::int64_t half = size / 2;
  std::vector<float> cosines(tokens * size);
  std::vector<float> sines(tokens * size);
  for (std::int64_t i = 0; i < half; ++i) {
    const double frequency = std::pow(base, -static_cast<double>(i) / half);
    for (std::int64_t token = 0; token < tokens; ++token) {
      const double angle = (static_cast<double>(start) + token) * frequency;
      const std::int64_t at = token * size + i;
      cosines[at] = cosines[at + half] = std::cos(angle);
      sines[at + half] = std::sin(angle);
      sines[at] = -sines[at + half];
    }
  }
  const std::vector<Value> halves = split(x, -1, {.num_splits = 2});
  const Value straight = x * Tensor({tokens, size}, cosines);
  return straight + concat({halves[1], halves[0]}, -1) * Tensor({tokens, size}, sines);
}

/// What the state `name` holds, followed along `axis` by `fresh`. The state keeps the last `kept`
/// entries of that for the next run.
Value slideWindow(const std::string& name, const Value& fresh, std::size_t axis,
                  std::int64_t kept) {
  Shape shape = fresh.shape();
  Shape begin(shape.size());
  begin[axis] = std::exchange(shape[axis], kept);
  const Value state = fresh.graph().state(name, fresh.dtype(), shape);
  Value all = concat({read_state(state), fresh}, axis);
  write_state(state, slice_by_size(all, begin, shape));
  return all;
}

/// [queries, keys]: 0 where a key is among the last `window` up to its query, else
/// `float{ir::maskedScore}`.
Tensor causalMask(std::int64_t queries, std::int64_t keys, std::int64_t window) {
  std::vector<float> mask(queries * keys, float{ir::maskedScore});
  for (std::int64_t query = 0; query < queries; ++query) {
    const std::int64_t end = keys - queries + query + 1;
    const auto row = mask.begin() + query * keys;
    std::fill(row + std::max<std::int64_t>(end - window, 0), row + end, 0);
  }
  return {{queries, keys}, mask};
}

/// What to add to the scores of `queries` new tokens, to hide the part of `cache` that is empty
/// too.
Value cacheMask(Graph graph, DType dtype, const KvCache& cache, std::int64_t queries) {
  const Tensor ones({1, queries}, std::vector<float>(queries, 1));
  const Value filled =
      slideWindow(cache.name + "_filled", graph.constant(ones.to(dtype)), 1, cache.window - 1);
  Value mask = (1 - filled) * float{ir::maskedScore};
  if (queries == 1) return mask;
  return minimum(mask, causalMask(queries, filled.shape()[1], cache.window));
}

void checkAttention(const LayerCall& call, const Value& query, const Value& key, const Value& value,
                    std::int64_t headSize, const AttentionOptions& options) {
  call.requireHeads("query", query, headSize);
  call.requireHeads("key", key, headSize);
  const Shape& q = query.shape();
  const Shape& k = key.shape();
  if (value.shape(call.where) != k) call.rejectShape("value", value, "have the shape of 'key'");
  if (k[0] != q[0]) call.rejectShape("key", key, "have a batch of " + std::to_string(q[0]));
  if (q[2] % k[2] != 0) {
    call.rejectShape("key", key,
                     "have a number of heads that divides " + std::to_string(q[2] / headSize));
  }
  if (options.cache ? k[1] != q[1] : options.causal && k[1] < q[1]) {
    call.rejectShape("key", key,
                     "have a token for each of the " + std::to_string(q[1]) + " queries");
  }
  if (key.dtype() != query.dtype() || value.dtype() != query.dtype()) {
    call.reject("argument-type", "'query', 'key' and 'value' must have one element type");
  }
  if (options.rotary_base) call.requireRotation(headSize, *options.rotary_base);
  if (options.cache && !options.causal) call.reject("argument-value", "a cache needs 'causal'");
  if (options.cache && options.cache->window < 2) {
    call.reject("argument-value", "the cache's window must be 2 or more, but is " +
                                      std::to_string(options.cache->window));
  }
}

Value attendHeads(Value q, Value k, Value v, const AttentionOptions& options) {
  const Shape shape = q.shape();
  const std::int64_t batch = shape[0], heads = shape[1], queries = shape[2], size = shape[3];
  if (options.cache) {
    k = slideWindow(options.cache->name + "_keys", k, 2, options.cache->window - 1);
    v = slideWindow(options.cache->name + "_values", v, 2, options.cache->window - 1);
  }
  const std::int64_t groups = k.shape()[1], keys = k.shape()[2];
  if (options.rotary_base) {
    // A score depends only on how far its key is from its query. So the cache holds keys as they
    // came, positions count from the start of the window, and no run needs to know its own.
    q = rotateHeads(q, *options.rotary_base, keys - queries);
    k = rotateHeads(k, *options.rotary_base, 0);
  }

  // The heads of a group pass for one head with more queries, so that no key is repeated.
  const auto grouped = [&](const Value& x) {
    return groups == heads ? x
                           : reshape(x, {batch, groups, heads / groups * queries, x.shape()[3]});
  };
  const auto ungrouped = [&](const Value& x) {
    return groups == heads ? x : reshape(x, {batch, heads, queries, x.shape()[3]});
  };
  Value scores = ungrouped(matmul(grouped(q * (1 / std::sqrt(size))), k, {.transpose_y = true}));
  if (options.cache) {
    scores = scores + cacheMask(q.graph(), q.dtype(), *options.cache, queries);
  } else if (options.causal && queries > 1) {
    scores = scores + causalMask(queries, keys, keys);
  }
  return ungrouped(matmul(grouped(softmax(scores)), v));
}

}  // namespace

Value rms_norm(const Value& x, const Argument& weight, const RmsNormOptions& options, Where where) {
  const auto body = [&] {
    const auto meanSquare = [](const Value& of) {
      return reduce_mean(square(of), {.axes = {-1}, .keep_dims = true});
    };
    if (x.dtype() != fp16) return x * rsqrt(meanSquare(x), {.epsilon = options.epsilon}) * weight;
    // In fp16, squares overflow from 256 and vanish below 0.0002, so the largest is made 1 first.
    const double floor = std::max(std::sqrt(options.epsilon), 0x1p-14);
    const Value scale = maximum(reduce_max(abs(x), {.axes = {-1}, .keep_dims = true}), floor);
    const Value scaled = x / scale;
    const Value sum = meanSquare(scaled) + square(std::sqrt(options.epsilon) / scale);
    return scaled * rsqrt(sum, {.epsilon = 0.0}) * weight;
  };
  return x.graph(where).scope("rms_norm", body, where);
}

Value gated_mlp(const Value& x, const Argument& gate, const Argument& up, const Argument& down,
                const GatedMlpOptions& options, Where where) {
  Graph graph = x.graph(where);
  // Not `linear`, which takes only constant weights.
  const auto project = [](const Value& input, const Argument& weight) {
    return matmul(input, weight, {.transpose_y = true});
  };
  const auto body = [&] {
    const Value open = graph.op(options.activation, {{"x", project(x, gate)}}).front();
    return project(open * project(x, up), down);
  };
  return graph.scope("gated_mlp", body, where);
}

Value rotary_embedding(const Value& x, std::int64_t headSize, const RotaryEmbeddingOptions& options,
                       Where where) {
  const LayerCall call{"rotary_embedding", where};
  call.requireHeads("x", x, headSize);
  call.requireRotation(headSize, options.base);
  const auto body = [&] {
    return joinHeads(rotateHeads(splitHeads(x.graph(), x, headSize), options.base, options.start));
  };
  return x.graph().scope(call.layer, body, where);
}

Value attention(const Value& query, const Value& key, const Value& value, std::int64_t headSize,
                const AttentionOptions& options, Where where) {
  const LayerCall call{"attention", where};
  checkAttention(call, query, key, value, headSize, options);
  Graph graph = query.graph();
  const auto body = [&] {
    const Value q = splitHeads(graph, query, headSize);
    const Value k = splitHeads(graph, key, headSize);
    const Value v = splitHeads(graph, value, headSize);
    return joinHeads(attendHeads(q, k, v, options));
  };
  return graph.scope(call.layer, body, where);
}

}  // namespace milane
