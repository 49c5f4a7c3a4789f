#include "support/json.h"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "support/limits.h"

namespace milane::inline support {
namespace {

/// The library has no limit of its own, and prints by recursion.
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

}  // namespace

JsonNode JsonNode::parse(std::string_view text) {
  if (nestsTooDeeply(text)) {
    throw JsonError(fmt::format("brackets nest more than {} deep", limits::nesting));
  }
  try {
    return {std::make_shared<nlohmann::json>(nlohmann::json::parse(text)), ""};
  } catch (const nlohmann::json::exception& error) {
    const std::string_view reason = error.what();  // It opens with the library's own code.
    throw JsonError(fmt::format("this is not JSON: {:.200}", reason.substr(reason.find(' ') + 1)));
  }
}

bool JsonNode::isNull() const { return value_ && value_->is_null(); }

bool JsonNode::isString() const { return value_ && value_->is_string(); }
bool JsonNode::isArray() const { return value_ && value_->is_array(); }

JsonNode JsonNode::operator[](std::string_view key) const {
  if (!value_ || !value_->is_object()) mustBe("an object");
  const auto member = value_->find(key);
  return {{value_, member == value_->end() ? nullptr : &*member},
          fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

std::vector<std::string> JsonNode::keys() const {
  if (!value_ || !value_->is_object()) mustBe("an object");
  std::vector<std::string> names;
  for (const auto& member : value_->items()) names.push_back(member.key());
  return names;
}

std::vector<JsonNode> JsonNode::items() const {
  if (!value_ || !value_->is_array()) mustBe("an array");
  std::vector<JsonNode> nodes;
  for (const nlohmann::json& item : *value_) {
    nodes.push_back({{value_, &item}, fmt::format("{}[{}]", path_, nodes.size())});
  }
  return nodes;
}

std::string JsonNode::string() const {
  if (!value_ || !value_->is_string()) mustBe("a string");
  return *value_;
}

std::int64_t JsonNode::integer() const {
  const double number = value_ && value_->is_number() ? value_->get<double>() : NAN;
  if (number != std::trunc(number) || std::abs(number) >= 0x1p63) mustBe("an integer");
  return *value_;
}

double JsonNode::number() const {
  if (!value_ || !value_->is_number()) mustBe("a number");
  return *value_;
}

bool JsonNode::boolean() const {
  if (!value_ || !value_->is_boolean()) mustBe("true or false");
  return *value_;
}

void JsonNode::mustBe(std::string_view expected) const {
  constexpr std::size_t longestQuote = 60;
  std::string found = value_ ? value_->dump() : "missing";
  if (found.size() > longestQuote) found = found.substr(0, longestQuote) + "...";
  throw JsonError(fmt::format("{} must be {}, but is {}", path_.empty() ? "the document" : path_,
                              expected, found));
}

}  // namespace milane::inline support
