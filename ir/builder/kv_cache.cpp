// The cache is written by a blend with a one-hot matrix, the one form that is recorded to work on
// every route. The CPU makes that matrix and the mask from the two integer inputs.
#include <numeric>

#include "ir/builder/cache_builder.h"
#include "milane/ops.h"

namespace milane {
namespace {

/// 0, 1, 2 and so on.
Tensor counting(const Shape& shape) {
  std::vector<std::int32_t> numbers(ir::elementCount(shape));
  std::iota(numbers.begin(), numbers.end(), 0);
  return {shape, numbers};
}

}  // namespace

KvCache::KvCache(Graph graph, const std::string& name, const KvCacheOptions& options, Where where) {
  const ir::LayerCall call{"KvCache", where};
  const auto& [capacity, pinned] = options.room;
  constexpr std::int64_t largest = 1 << 20;
  for (const auto& [size, value] : {std::pair{"layers", options.layers},
                                    {"width", options.width},
                                    {"capacity", capacity},
                                    {"batch", options.batch},
                                    {"tokens", options.tokens}}) {
    call.require(value > 0 && value <= largest, Code::argumentValue,
                 "'{}' must be from 1 to {}, but is {}", size, largest, value);
  }
  call.require(pinned.value_or(0) >= 0 && options.tokens <= capacity - pinned.value_or(0),
               Code::argumentValue,
               "a capacity of {} has no room for {} pinned tokens and the {} of one run", capacity,
               pinned.value_or(0), options.tokens);
  builder_ = graph.scope(
      name, [&] { return std::make_shared<ir::CacheBuilder>(graph, name, options, where); }, where);
}

const Value& KvCache::positions() const { return builder_->positions; }

ir::CacheBuilder::CacheBuilder(Graph graph, const std::string& name, const KvCacheOptions& options,
                               Where where)
    : options(options), missingLayers_(std::make_shared<std::int64_t>(options.layers)) {
  const Shape shape{options.layers, options.batch, options.width, options.room.capacity};
  states_ = {graph.state(name + "_keys", fp16, shape), graph.state(name + "_values", fp16, shape)};
  old_ = {read_state(states_.keys), read_state(states_.values)};
  start_ = reshape(graph.input(name + "_start", int32, {options.batch}), {-1, 1});
  const Handle count = reshape(graph.input(name + "_count", int32, {options.batch}), {-1, 1});
  isReal_ = counting({1, options.tokens}) < count;
  positions = (start_ + counting({1, options.tokens})) * cast(isReal_, int32);
  // A position beyond the cache is out of range here, and so fails the run.
  if (!options.room.pinned)
    positions = gather(counting({options.room.capacity}), positions).named("has_room");
  graph.beforeUse([missing = missingLayers_, layers = options.layers, where] {
    LayerCall{"KvCache", where}.require(
        *missing == 0, Code::graphMisuse, "it has {}, but {} of attention used it",
        countOf(layers, "layer"), countOf(layers - *missing, "call"));
  });
}

void ir::CacheBuilder::requireLayer(const LayerCall& call, const Handle& key) const {
  call.require(*missingLayers_ > 0, Code::graphMisuse, "all {} of the cache are in use",
               countOf(options.layers, "layer"));
  const Shape shape{options.batch, options.tokens, options.width};
  call.requireShape(key.shape() == shape, "key", key,
                    "suit the cache, which takes " + shapeText(shape));
}

ir::CacheBuilder::Layer ir::CacheBuilder::joined(const Layer& fresh) const {
  const auto join = [&](const Handle& all, const Handle& part) {
    Shape shape = part.shape();
    shape.back() = options.room.capacity;
    const Handle own = reshape(all[std::ssize(layers_)], shape);
    return concat({part.dtype() == fp16 ? own : cast(own, part.dtype()), part}, -1);
  };
  return {join(old_.keys, fresh.keys), join(old_.values, fresh.values)};
}

Value ir::CacheBuilder::visible(std::optional<std::int64_t> window) const {
  const auto& [capacity, pinned] = options.room;
  const Tensor slots = counting({1, capacity});
  const Handle own = start_ + counting({1, options.tokens});
  // The position that each slot holds; for an empty one, a position after every query.
  Handle held = start_.graph().constant(slots);
  if (pinned) {
    const std::int64_t ring = capacity - *pinned;
    held =
        held + floor_div(maximum(start_ - 1 - held, 0), ring) * ring * cast(held >= *pinned, int32);
  }
  held = select(slots < start_, held, INT32_MAX);
  const Handle keys = expand_dims(concat({held, own}, 1), {1, 2});
  const Handle age = expand_dims(own, {1, 3}) - keys;
  Handle isSeen = age >= 0;
  if (pinned) isSeen = isSeen & ((age < capacity - *pinned) | (keys < *pinned));
  return window ? isSeen & (age < *window) : isSeen;
}

void ir::CacheBuilder::keep(const Layer& fresh) {
  layers_.push_back(fresh);
  if (--*missingLayers_ > 0) return;
  write(states_.keys, old_.keys, &Layer::keys);
  write(states_.values, old_.values, &Layer::values);
}

void ir::CacheBuilder::write(const Handle& state, const Handle& old, Handle Layer::* part) const {
  const auto& [capacity, pinned] = options.room;
  Handle slot = positions;
  if (pinned) slot = minimum(slot, *pinned) + mod(maximum(slot - *pinned, 0), capacity - *pinned);
  slot = select(isReal_, slot, -1);
  const Handle isTaken = expand_dims(slot, {0, 3}) == counting({capacity});
  const Handle oneHot = cast(isTaken, fp16);  // [1, batch, tokens, capacity]

  std::vector<Handle> rows;
  rows.reserve(layers_.size());
  for (const Layer& layer : layers_) {
    rows.push_back(reshape(layer.*part, {1, options.batch, options.width, options.tokens}));
  }
  Handle all = concat(rows, 0);
  const Handle spread = all.dtype() == fp16 ? oneHot : cast(isTaken, all.dtype());
  all = options.tokens == 1 ? all * spread : matmul(all, spread);
  const Handle kept = 1 - reduce_max(oneHot, {.axes = {2}, .keep_dims = true});
  write_state(state, old * kept + cast(all, fp16));
}

}  // namespace milane
