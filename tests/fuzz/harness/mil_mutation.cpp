#include "fuzz/harness/mil_mutation.h"

#include <algorithm>
#include <cstring>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "ir/schema/op_table.h"

namespace milane::fuzz {
namespace {

using Words = std::vector<std::string_view>;

std::string_view pick(const Words& words, Random& random) { return words[random() % words.size()]; }

/// Names and numbers, as views of `text`.
Words wordsOf(std::string_view text) {
  const auto isLetter = [](char c) { return llvm::isAlnum(c) || std::strchr("_.-?", c); };
  Words words;
  for (auto at = text.begin(); (at = std::find_if(at, text.end(), isLetter)) != text.end();) {
    const auto end = std::find_if_not(at, text.end(), isLetter);
    words.emplace_back(at, end);
    at = end;
  }
  return words;
}

bool isNumber(std::string_view word) { return !llvm::isAlpha(word[0]) && word[0] != '_'; }

/// Sets of words that may stand for each other. A word may be in several.
std::vector<Words> families() {
  std::vector<Words> result{ir::OpTable::names(),
                            ir::DTypeSet::all().names(),
                            {"fp16", "fp32", "int32", "bool"},
                            {"true", "false"},
                            {"ios15", "ios16", "ios17", "ios18"}};
  for (const ir::Op op : ir::OpTable::ops()) {
    Words params;
    for (const ir::Param& param : ir::OpTable::get().versions(op).back()->params) {
      params.push_back(param.name);
      if (!param.choices.empty()) result.push_back(param.choices);
    }
    result.push_back(std::move(params));
  }
  return result;
}

std::string_view standIn(std::string_view word, const Words& neighbours, Random& random) {
  static const Words small{"0", "0", "1", "2", "3", "4", "5", "8", "-1", "-2", "?"};
  static const Words extreme{"33",          "255",        "65536", "1073741824", "2147483647",
                             "-2147483648", "4294967296", "0.5",   "-0.0",       "1e-40",
                             "65504",       "3e38",       "-3e38", "inf",        "-inf",
                             "nan",         "1e10",       "-1e10", "1e19",       "-2147483647"};
  if (isNumber(word)) return pick(random() % 2 ? small : extreme, random);
  static const std::vector<Words> all = families();
  std::vector<const Words*> suitable;
  for (const Words& family : all) {
    if (std::ranges::count(family, word) > 0) suitable.push_back(&family);
  }
  return pick(suitable.empty() ? neighbours : *suitable[random() % suitable.size()], random);
}

/// Nested lists of small numbers.
std::string elementsText(ir::Ints shape, Random& random) {
  if (shape.empty()) return std::to_string(static_cast<int>(random() % 6) - 1);
  std::vector<std::string> items(shape.front());
  for (std::string& item : items) item = elementsText(shape.subspan(1), random);
  return "[" + llvm::join(items, ", ") + "]";
}

/// Gives a literal of numbers another shape, which takes several changes that must agree.
bool reshapeLiteral(std::string& text, const Words& words, Random& random) {
  constexpr std::string_view prefix = "tensor<";
  std::vector<std::pair<std::string_view, std::string_view>> literals;  // With its element type.
  for (const std::string_view word : words) {
    if (word != "int32" && word != "fp16" && word != "fp32") continue;
    std::size_t start = word.data() - text.data();
    std::size_t typeEnd = start + word.size();
    if (std::string_view(text).substr(0, start).ends_with(prefix)) {
      start -= prefix.size();
      typeEnd = text.find('>', start) + 1;
    }
    const std::size_t end = text.find(')', typeEnd);
    if (typeEnd < start || end == std::string::npos || text[typeEnd] != '(') continue;
    literals.emplace_back(std::string_view(text).substr(start, end + 1 - start), word);
  }
  if (literals.empty()) return false;

  const auto [literal, dtype] = literals[random() % literals.size()];
  Shape shape(random() % 2 ? random() % 2 : random() % 5);
  for (int64_t& size : shape) size = random() % 4;
  text.replace(
      literal.data() - text.data(), literal.size(),
      fmt::format("tensor<{}, {}>({})", dtype, ir::shapeText(shape), elementsText(shape, random)));
  return true;
}

}  // namespace

void mutateMil(std::string& text, Random& random) {
  const Words words = wordsOf(text);
  if (words.empty() || (random() % 4 == 0 && reshapeLiteral(text, words, random))) return;
  // Most words are keywords, which have no stand-in, and numbers matter most.
  std::string_view chosen = pick(words, random);
  for (int tries = random() % 8; tries > 0 && !isNumber(chosen); --tries) {
    chosen = pick(words, random);
  }
  const std::string_view other = standIn(chosen, words, random);

  enum Change { lengthen, shorten, everywhere, once };
  const auto change = std::min<unsigned>(random() % 5, once);
  const std::size_t start = chosen.data() - text.data();
  std::string result = text;
  if (change == lengthen && isNumber(chosen)) {
    result.insert(start, fmt::format("{}, ", other));
  } else if (change == shorten && text.compare(start + chosen.size(), 1, ",") == 0) {
    result.erase(start, chosen.size() + 1);
  } else if (change == everywhere) {
    // A size or an element type usually has to agree with others.
    for (const std::string_view word : llvm::reverse(words)) {
      if (word == chosen) result.replace(word.data() - text.data(), word.size(), other);
    }
  } else {
    result.replace(start, chosen.size(), other);
  }
  text = std::move(result);
}

}  // namespace milane::fuzz
