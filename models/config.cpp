#include "models/config.h"

#include "support/files/mapped_file.h"

namespace milane::models {

template <class Read>
auto Config::read(Read read) const try {
  return read();
} catch (const JsonError& error) {
  refuse(error.what());
}

Config Config::open(const std::filesystem::path& file) {
  const Location location = Location::inFile(file.string());
  try {
    return {JsonNode::parse(MappedFile::open(file).text()), location};
  } catch (const JsonError& error) {
    fail(location, Code::badConfig, "{}", error.what());
  }
}

bool Config::has(std::string_view key) const {
  return read([&] { return node_[key].isPresent() && !node_[key].isNull(); });
}

bool Config::isEmpty(std::string_view key) const {
  return !has(key) || read([&] {
    return node_[key].isArray() ? node_[key].items().empty() : node_[key].keys().empty();
  });
}

std::optional<Config> Config::section(std::string_view key) const {
  return has(key) ? std::optional(Config(node_[key], location_)) : std::nullopt;
}

std::int64_t Config::size(std::string_view key, std::optional<std::int64_t> byDefault) const {
  if (byDefault && !has(key)) return *byDefault;
  return read([&] {
    const std::int64_t size = node_[key].integer();
    if (size < 1 || size > INT32_MAX) node_[key].mustBe("a positive 32-bit integer");
    return size;
  });
}

double Config::number(std::string_view key, std::optional<double> byDefault) const {
  if (byDefault && !has(key)) return *byDefault;
  return read([&] {
    if (!(node_[key].number() > 0)) node_[key].mustBe("above 0");
    return node_[key].number();
  });
}

bool Config::flag(std::string_view key, bool byDefault) const {
  return has(key) ? read([&] { return node_[key].boolean(); }) : byDefault;
}

std::string Config::text(std::string_view key, std::string_view byDefault) const {
  return has(key) ? read([&] { return node_[key].string(); }) : std::string(byDefault);
}

std::vector<std::string> Config::texts(std::string_view key) const {
  std::vector<std::string> all;
  if (!has(key)) return all;
  read([&] {
    for (const JsonNode& item : node_[key].items()) all.push_back(item.string());
  });
  return all;
}

std::vector<std::int64_t> Config::integers(std::string_view key) const {
  std::vector<std::int64_t> all;
  if (!has(key)) return all;
  read([&] {
    const JsonNode node = node_[key];
    for (const JsonNode& item : node.isArray() ? node.items() : std::vector{node})
      all.push_back(item.integer());
  });
  return all;
}

void Config::require(bool isBuilt, std::string_view key) const {
  if (!isBuilt) read([&] { node_[key].mustBe("something that milane builds"); });
}

void Config::refuse(std::string_view problem) const {
  fail(location_, Code::badConfig, "{}", problem);
}

}  // namespace milane::models
