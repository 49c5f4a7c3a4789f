// A checkpoint's config.json.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/diagnostics.h"
#include "support/json.h"

namespace milane::models {

/// A setting that is null counts as absent. One of the wrong type throws Error.
class Config {
 public:
  static Config open(const std::filesystem::path& file);

  bool has(std::string_view key) const;
  /// It is absent, or a list or an object with nothing in it.
  bool isEmpty(std::string_view key) const;
  bool isText(std::string_view key) const { return has(key) && node_[key].isString(); }
  /// The settings under `key`.
  std::optional<Config> section(std::string_view key) const;
  /// Positive. Without `byDefault`, it must be there.
  std::int64_t size(std::string_view key, std::optional<std::int64_t> byDefault = {}) const;
  double number(std::string_view key, std::optional<double> byDefault = {}) const;
  bool flag(std::string_view key, bool byDefault) const;
  std::string text(std::string_view key, std::string_view byDefault) const;
  std::vector<std::string> texts(std::string_view key) const;
  /// One integer, a list of them, or none.
  std::vector<std::int64_t> integers(std::string_view key) const;

  /// Throws Error, which names the setting and its value, unless milane builds that.
  void require(bool isBuilt, std::string_view key) const;
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  Config(JsonNode node, Location location)
      : node_(std::move(node)), location_(std::move(location)) {}
  template <class Read>
  auto read(Read read) const;

  JsonNode node_;
  Location location_;
};

}  // namespace milane::models
