#include "milane/kv_cache.h"

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/plain_layers.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

/// Two layers of attention on the same inputs, the second with keys and values swapped.
void addAttention(Graph g, KvRoom room, int batch, int tokens) {
  const Value q = g.input("q", fp32, {batch, tokens, 32});
  const Value k = g.input("k", fp32, {batch, tokens, 16});
  const Value v = g.input("v", fp32, {batch, tokens, 16});
  const KvCache cache(g, "kv",
                      {.layers = 2, .width = 16, .room = room, .batch = batch, .tokens = tokens});
  g.output("y", attention(q, k, v, 8, {.rotary_base = 100, .cache = cache}));
  g.output("z", attention(q, v, k, 8, {.cache = cache}));
}

/// `prefill` takes 4 tokens, and `decode` 1.
Graph bothFunctions(KvRoom room, int batch = 1) {
  Graph g;
  addAttention(g.function("prefill"), room, batch, 4);
  addAttention(g.function("decode"), room, batch, 1);
  return g;
}

/// Feeds one text to each sequence of a session, and compares what comes out.
struct Feeder {
  Feeder(const Model& model, KvRoom room, int batch = 1)
      : session(model), cursor("kv", room, batch) {
    PlainAttention plain{.pinned = static_cast<int>(room.pinned.value_or(0))};
    plain.window = room.capacity - plain.pinned;
    z = plain(q, v, k);
    plain.frequencies = frequenciesOf(8, 100);
    y = plain(q, k, v);
  }

  void expectRight(const std::vector<std::int64_t>& counts) {
    const int tokens = std::ranges::max(counts) > 1 ? 4 : 1;
    std::vector<int> starts(counts.size());
    for (std::size_t i = 0; i < counts.size(); ++i) starts[i] = cursor.length(i);
    Tensors inputs = cursor.advance(counts);
    for (const auto& [name, all] : {std::pair{"q", &q}, {"k", &k}, {"v", &v}}) {
      Rows rows;
      for (std::size_t i = 0; i < counts.size(); ++i) {
        for (const Row& row : someOf(*all, starts[i], counts[i])) rows.push_back(row);
        rows.resize((i + 1) * tokens, Row(all->front().size(), 9));
      }
      inputs[name] = batchOf(rows, std::ssize(counts));
    }
    const Tensors outputs = session.select(tokens == 1 ? "decode" : "prefill").run(inputs);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == 0) continue;
      for (const auto& [name, all] : {std::pair{"y", &y}, {"z", &z}}) {
        EXPECT_TRUE(isClose(batchOf(someOf(rowsOf(outputs.at(name)), i * tokens, counts[i])),
                            batchOf(someOf(*all, starts[i], counts[i])), 5e-3))
            << name << " of sequence " << i << " from " << starts[i];
      }
    }
  }

  Session session;
  KvCursor cursor;
  Rows q = rowsOf(seededTensor(fp32, {32, 32}, 1)), k = rowsOf(seededTensor(fp32, {32, 16}, 2)),
       v = rowsOf(seededTensor(fp32, {32, 16}, 3)), y, z;
};

TEST(KvCache, TakesPaddedChunksOfSequencesThatDifferInLength) {
  Feeder feeder(Model(bothFunctions({12}, 2), {.device = Device::cpu}), {12}, 2);
  for (const std::vector<std::int64_t>& counts :
       {std::vector<std::int64_t>{4, 2}, {3, 0}, {1, 1}, {0, 1}, {2, 4}, {2, 4}})
    feeder.expectRight(counts);
}

TEST(KvCache, GoesBackAndStartsAgain) {
  Feeder feeder(compile(bothFunctions({8}), {.device = Device::sim}), {8});
  for (const int count : {4, 3}) feeder.expectRight({count});
  feeder.cursor.rewind(5);
  EXPECT_EQ(feeder.cursor.length(), 2);
  for (const int count : {1, 4, 1}) feeder.expectRight({count});
  EXPECT_TRUE(failsWith([&] { feeder.cursor.rewind(9); }, "bad-input", "the cache has 8"));
  feeder.cursor.reset();
  feeder.expectRight({2});
}

TEST(KvCache, IsAnErrorWhenFullWhoeverCounts) {
  const Graph g = bothFunctions({6});
  for (const Model& model :
       {Model(g, {.device = Device::cpu}), compile(g, {.device = Device::sim})}) {
    Feeder feeder(model, {6});
    feeder.expectRight({4});
    EXPECT_TRUE(failsWith([&] { feeder.cursor.advance(3); }, "cache-full", "no room for 3 more"));
    feeder.expectRight({2});
    feeder.cursor = KvCursor("kv", {7});
    feeder.cursor.advance(6);
    EXPECT_THROW(feeder.expectRight({1}), Error);
  }
}

TEST(KvCache, SlidesPastItsPinnedTokensIfAskedTo) {
  for (const int pinned : {0, 3}) {
    const KvRoom room{8, pinned};
    Feeder feeder(compile(bothFunctions(room), {.device = Device::sim}), room);
    for (const int count : {2, 4, 4, 1, 1, 3, 4, 1, 4, 4}) feeder.expectRight({count});
    EXPECT_TRUE(failsWith([&] { feeder.cursor.rewind(1); }, "cache-full", "has slid past"));
    feeder.cursor.rewind(28 - pinned);
    feeder.expectRight({4});
  }
}

class KvCacheOnTheDouble : public AneDoubleTest {};

TEST_F(KvCacheOnTheDouble, StaysInItsSurfacesFromOneFunctionToTheOther) {
  const Model model = compile(bothFunctions({16}), {.device = Device::ane});
  for (const std::string& name : model.functions()) {
    EXPECT_EQ(std::ranges::count(model.select(name).steps(), Device::ane, &Step::device), 1);
  }
  Feeder feeder(model, {16});
  for (const int count : {4, 1, 3, 1}) {
    feeder.expectRight({count});
    void* const written = feeder.session.buffer("kv_keys").surface();
    EXPECT_NE(written, nullptr);
    EXPECT_EQ(feeder.session.select(count == 1 ? "prefill" : "decode").buffer("kv_keys").surface(),
              written);
  }
}

TEST(KvCache, IsTwoFp16StatesInAPackage) {
  const Scratch scratch;
  savePackage(compileForPackage(bothFunctions({32})), scratch / "a.mlpackage");
  const Model model =
      Model::open(scratch / "a.mlpackage", {.device = Device::cpu}).select("decode");
  std::vector<Port> states = model.inputs();
  std::erase_if(states, [](const Port& port) { return !port.isState; });
  const Shape shape{2, 1, 16, 32};
  EXPECT_EQ(states,
            (std::vector<Port>{{"kv_keys", fp16, shape, true}, {"kv_values", fp16, shape, true}}));
  Feeder feeder(model, {32});
  for (const int count : {4, 1, 2}) feeder.expectRight({count});
}

TEST(KvCache, RefusesMisuse) {
  Graph g;
  const Value x = g.input("x", fp16, {1, 2, 8});
  EXPECT_TRUE(failsWith([&] { KvCache(g, "a", {.width = 8}); }, "argument-value", "'capacity'"));
  EXPECT_TRUE(failsWith([&] { KvCache(g, "a", {.width = 8, .room = {4, 3}, .tokens = 2}); },
                        "argument-value", "no room"));
  const KvCache cache(g, "kv", {.layers = 2, .width = 8, .room = {4}, .tokens = 2});
  const Value wide = concat({x, x}, -1);
  EXPECT_TRUE(failsWith([&] { attention(wide, wide, wide, 8, {.cache = cache}); }, "shape-mismatch",
                        "suit the cache"));
  EXPECT_TRUE(failsWith([&] { attention(x, x, x, 8, {.cache = cache, .mask = x}); },
                        "argument-value", "own mask"));
  g.output("y", attention(x, x, x, 8, {.cache = cache}));
  EXPECT_TRUE(failsWith([&] { toMil(g); }, "graph-misuse", "it has 2 layers, but 1 call"));
  g.output("z", attention(x, x, x, 8, {.cache = cache}));
  EXPECT_TRUE(
      failsWith([&] { attention(x, x, x, 8, {.cache = cache}); }, "graph-misuse", "in use"));
}

}  // namespace
}  // namespace milane::test
