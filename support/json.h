// Reading JSON that a user may have edited or damaged.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace milane::inline support {

/// The text is not JSON, or a value is not what its reader needs.
class JsonError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A value in a document, or the lack of one. Asking for what it is not throws a JsonError that
/// names it by its path, such as `steps[0].device`.
class JsonNode {
 public:
  static JsonNode parse(std::string_view text);

  bool isPresent() const { return value_ != nullptr; }
  bool isNull() const;
  bool isArray() const;
  bool isString() const;

  JsonNode operator[](std::string_view key) const;
  /// Of an object, sorted.
  std::vector<std::string> keys() const;
  std::vector<JsonNode> items() const;
  std::string string() const;
  std::int64_t integer() const;
  double number() const;
  bool boolean() const;

  [[noreturn]] void mustBe(std::string_view expected) const;

 private:
  JsonNode(std::shared_ptr<const nlohmann::json> value, std::string path)
      : value_(std::move(value)), path_(std::move(path)) {}

  std::shared_ptr<const nlohmann::json> value_;  // Keeps the whole document alive.
  std::string path_;
};

}  // namespace milane::inline support
