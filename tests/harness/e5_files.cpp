#include "harness/e5_files.h"

#include <cstring>
#include <type_traits>
#include <utility>
#include <variant>

#include <flatbuffers/flatbuffers.h>

namespace milane::test {
namespace {

using E5Reference = flatbuffers::Offset<void>;

class E5Writer {
 public:
  using Field = std::pair<
      int, std::variant<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, E5Reference>>;

  E5Reference table(const std::vector<Field>& fields) {
    const auto start = builder_.StartTable();
    for (const Field& field : fields) {
      const auto slot = static_cast<flatbuffers::voffset_t>(4 + 2 * field.first);
      std::visit(
          [&]<class Given>(Given given) {
            if constexpr (std::is_integral_v<Given>) {
              builder_.AddElement<Given>(slot, given, 0);
            } else {
              builder_.AddOffset(slot, given);
            }
          },
          field.second);
    }
    return {builder_.EndTable(start)};
  }

  E5Reference text(const std::string& text) { return builder_.CreateString(text).Union(); }
  E5Reference numbers(const std::vector<std::uint64_t>& all) {
    return builder_.CreateVector(all).Union();
  }
  E5Reference tables(const std::vector<E5Reference>& all) {
    return builder_.CreateVector(all).Union();
  }
  E5Reference bytes(const std::string& all) {
    return builder_.CreateVector(std::vector<std::uint8_t>(all.begin(), all.end())).Union();
  }

  std::string finish(const std::vector<Field>& root, bool hasSizePrefix) {
    const E5Reference made = table(root);
    hasSizePrefix ? builder_.FinishSizePrefixed(made) : builder_.Finish(made);
    std::string buffer(reinterpret_cast<const char*>(builder_.GetBufferPointer()),
                       builder_.GetSize());
    builder_.Clear();
    return buffer;
  }

  /// Ends a nested buffer, and gives its offset in `section`.
  std::uint64_t appendTo(std::string& section, const std::vector<Field>& root) {
    const std::uint64_t offset = section.size();
    section += finish(root, true);
    return offset;
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
};

struct E5SymbolRecipe {
  std::string name;
  std::uint32_t kind;
  std::uint32_t section;
  std::uint64_t offset;
  std::uint64_t descriptor = 0;
};

std::vector<E5SymbolRecipe> e5Operands(const E5Recipe& recipe, std::string& descriptors) {
  E5Writer out;
  const auto tensor = [&](std::uint8_t family, std::uint32_t size,
                          const std::vector<std::uint64_t>& shape,
                          const std::vector<std::uint64_t>& strides, std::uint64_t bytes) {
    const E5Reference layout = out.table({{0, out.table({{0, family}, {1, size}})},
                                          {1, out.numbers(shape)},
                                          {2, out.numbers(strides)},
                                          {3, bytes}});
    return out.appendTo(descriptors, {{0, std::uint8_t{1}}, {1, layout}});
  };
  const std::uint64_t input = tensor(recipe.inputFamily, 6, {2, 3}, recipe.inputStrides, 24);
  return {
      {recipe.input, 1, 0, 0, recipe.inputDescriptorOffset.value_or(input)},
      {"half", 1, 0, 64, tensor(4, 3, {2, 3}, {64, 2}, 128)},
      {"y", 1, 0, 192, tensor(1, 6, {5}, {4}, 20)},
      {"state", 1, 0, 256, out.appendTo(descriptors, {{0, recipe.stateKind}, {1, out.table({})}})}};
}

void addE5Operations(const E5Recipe& recipe, std::string& bodies,
                     std::vector<E5SymbolRecipe>& symbols) {
  E5Writer out;
  const auto add = [&](const char* name, std::uint32_t kind,
                       const std::vector<E5Writer::Field>& body) {
    symbols.push_back({name, kind, 1, out.appendTo(bodies, body)});
  };
  add("narrow", 2,
      {{0, std::uint32_t{3}},
       {1, out.table({{0, std::uint64_t{5}}, {1, out.numbers({0})}, {2, out.numbers({1})}})}});
  add("narrow__op_attrs", 3, {{0, std::uint32_t{77}}});
  add("net", 2,
      {{0, recipe.opcode},
       {1, out.table({{0, recipe.attributes},
                      {1, out.numbers({1})},
                      {2, out.numbers({2})},
                      {3, out.numbers({3})}})}});
  if (recipe.opcode == 12) {
    add("net__op_attrs", 3, {{0, recipe.bnnsForm}, {1, out.text("main/net")}, {2, out.text("go")}});
  } else {
    add("net__op_attrs", 3, {{0, out.text("main/net")}, {1, out.text("go")}});
  }
  const E5Reference fact =
      out.table({{0, out.text("input-file-path")}, {1, out.text("model.mil")}});
  add("build_info", 4, {{0, out.tables({fact})}});
}

std::string e5FunctionBody(const E5Recipe& recipe) {
  E5Writer out;
  std::vector<E5Reference> blocks;
  blocks.reserve(recipe.blocks.size());
  for (const std::vector<std::uint64_t>& operations : recipe.blocks) {
    blocks.push_back(out.table({{0, out.numbers(operations)},
                                {1, out.numbers(recipe.blockInputs)},
                                {2, out.numbers({2})},
                                {3, out.numbers({3})}}));
  }
  std::string body = out.finish({{0, out.numbers(recipe.functionInputs)},
                                 {1, out.numbers({2})},
                                 {2, out.tables(blocks)},
                                 {3, std::uint32_t{0xFFFFFFFF}},
                                 {4, out.numbers({3})}},
                                true);
  if (recipe.sizePrefix) std::memcpy(body.data(), &*recipe.sizePrefix, 4);
  if (recipe.rootOffset) std::memcpy(body.data() + 4, &*recipe.rootOffset, 4);
  return body;
}

}  // namespace

std::string e5File(const E5Recipe& recipe) {
  std::string descriptors(recipe.padding, '\0');
  std::string bodies = descriptors;
  std::vector<E5SymbolRecipe> symbols = e5Operands(recipe, descriptors);
  addE5Operations(recipe, bodies, symbols);
  symbols.insert(
      symbols.end(), recipe.functions,
      {"main", 0, recipe.functionSection, recipe.functionOffset.value_or(bodies.size())});
  bodies += e5FunctionBody(recipe);

  E5Writer out;
  // What is written first ends the file. This leaves no padding there, which could be cut unseen.
  const E5Reference header = out.table(
      {{0, recipe.magic}, {1, std::uint16_t{0}}, {2, recipe.version}, {3, std::uint32_t{0x8103}}});
  std::vector<E5Reference> entries;
  entries.reserve(symbols.size());
  for (const E5SymbolRecipe& symbol : symbols) {
    entries.push_back(out.table({{0, out.text(symbol.name)},
                                 {1, symbol.kind},
                                 {2, symbol.section},
                                 {3, std::uint32_t{0xFFFFFFFF}},
                                 {4, symbol.offset},
                                 {5, symbol.descriptor}}));
  }
  const auto section = [&](const std::string& name, std::uint64_t size, std::uint32_t payload,
                           std::uint8_t hasData) {
    return out.table({{0, out.text(name)},
                      {1, std::uint32_t{7}},
                      {2, std::uint32_t{5}},
                      {3, size},
                      {4, payload},
                      {5, hasData}});
  };
  const E5Reference sections = out.tables(
      {section("operands", 4096, 0, 0),
       section("bodies", recipe.bodiesSize.value_or(bodies.size()), recipe.bodiesPayload, 1),
       section(recipe.descriptorSection, descriptors.size(), 0, 1)});
  const E5Reference payloads =
      out.tables({out.table({{0, out.bytes(descriptors)}}), out.table({{0, out.bytes(bodies)}})});
  return out.finish(
      {{0, header}, {1, sections}, {2, out.table({{0, out.tables(entries)}})}, {3, payloads}},
      false);
}

}  // namespace milane::test
