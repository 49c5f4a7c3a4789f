// JSON, by way of LLVM's. This header and its source are C++17: see CMakeLists.txt.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace llvm::json {
class Value;
}

namespace milane::ir {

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

  JsonNode operator[](std::string_view key) const;
  /// Of an object, sorted.
  std::vector<std::string> keys() const;
  std::vector<JsonNode> items() const;
  std::string string() const;
  std::int64_t integer() const;
  bool boolean() const;

  [[noreturn]] void mustBe(std::string_view expected) const;

 private:
  JsonNode(std::shared_ptr<const llvm::json::Value> value, std::string path)
      : value_(std::move(value)), path_(std::move(path)) {}

  std::shared_ptr<const llvm::json::Value> value_;  // Keeps the whole document alive.
  std::string path_;
};

/// `text` as a JSON string, with its quotes.
std::string jsonString(std::string_view text);

}  // namespace milane::ir
