#include "support/json.h"

#include <algorithm>

#include <fmt/format.h>
#include <llvm/Support/JSON.h>

#include "support/limits.h"

namespace milane::ir {
namespace {

namespace json = llvm::json;

/// LLVM's parser recurses without a limit of its own.
bool nestsTooDeeply(std::string_view text) {
  std::int64_t depth = 0;
  bool inString = false;
  for (std::size_t i = 0; i < text.size() && depth <= limits::nesting; ++i) {
    if (text[i] == '"') {
      inString = !inString;
    } else if (inString) {
      i += text[i] == '\\';
    } else {
      depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
    }
  }
  return depth > limits::nesting;
}

std::string jsonText(const json::Value& value) { return llvm::formatv("{0}", value).str(); }

}  // namespace

JsonNode JsonNode::parse(std::string_view text) {
  if (nestsTooDeeply(text)) {
    throw JsonError(fmt::format("brackets nest more than {} deep", limits::nesting));
  }
  auto parsed = json::parse(text);
  if (!parsed) throw JsonError("this is not JSON: " + llvm::toString(parsed.takeError()));
  return {std::make_shared<json::Value>(std::move(*parsed)), ""};
}

bool JsonNode::isNull() const { return value_ && value_->kind() == json::Value::Null; }

JsonNode JsonNode::operator[](std::string_view key) const {
  const json::Object* object = value_ ? value_->getAsObject() : nullptr;
  if (!object) mustBe("an object");
  return {{value_, object->get(key)}, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

std::vector<std::string> JsonNode::keys() const {
  const json::Object* object = value_ ? value_->getAsObject() : nullptr;
  if (!object) mustBe("an object");
  std::vector<std::string> names;
  names.reserve(object->size());
  for (const auto& member : *object) names.push_back(member.first.str());
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<JsonNode> JsonNode::items() const {
  const json::Array* array = value_ ? value_->getAsArray() : nullptr;
  if (!array) mustBe("an array");
  std::vector<JsonNode> nodes;
  for (const json::Value& item : *array) {
    nodes.push_back({{value_, &item}, fmt::format("{}[{}]", path_, nodes.size())});
  }
  return nodes;
}

std::string JsonNode::string() const {
  if (!value_ || !value_->getAsString()) mustBe("a string");
  return value_->getAsString()->str();
}

std::int64_t JsonNode::integer() const {
  // LLVM would convert the float 2^63, which is one too many.
  const bool overflows = value_ && value_->getAsNumber() == 0x1p63 && !value_->getAsUINT64();
  if (!value_ || overflows || !value_->getAsInteger()) mustBe("an integer");
  return *value_->getAsInteger();
}

bool JsonNode::boolean() const {
  if (!value_ || !value_->getAsBoolean()) mustBe("true or false");
  return *value_->getAsBoolean();
}

void JsonNode::mustBe(std::string_view expected) const {
  constexpr std::size_t longestQuote = 60;
  std::string found = value_ ? jsonText(*value_) : "missing";
  if (found.size() > longestQuote) found = found.substr(0, longestQuote) + "...";
  throw JsonError(fmt::format("{} must be {}, but is {}", path_.empty() ? "the document" : path_,
                              expected, found));
}

std::string jsonString(std::string_view text) {
  return jsonText(json::isUTF8(text) ? std::string(text) : json::fixUTF8(text));
}

}  // namespace milane::ir
