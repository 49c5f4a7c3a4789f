#include "formats/coreml/compiled_description.h"

#include <cstring>

#include "support/diagnostics.h"
#include "support/files/mapped_file.h"

namespace milane::formats {
namespace {

/// Numbers are u64, and a string is its length and its bytes.
class Fields {
 public:
  Fields(std::string_view bytes, const Location& location) : rest(bytes), location_(location) {}

  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string string() { return std::string(take(number())); }

  [[noreturn]] void refuse() const {
    fail(location_, Code::unreadableFile, "the model's description is damaged or cut short");
  }

  std::string_view rest;

 private:
  std::string_view take(std::uint64_t count) {
    if (count > rest.size()) refuse();
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  const Location& location_;
};

}  // namespace

CompiledDescription CompiledDescription::read(const std::filesystem::path& folder) {
  constexpr std::size_t nameOffset = 36;
  constexpr std::size_t sizeOffset = 75;
  const std::filesystem::path path = folder / compiledDescriptionName;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return {};
  const MappedFile contents = MappedFile::open(path);
  const std::string_view bytes = contents.text();
  if (bytes.size() < sizeOffset || !bytes.substr(nameOffset).starts_with("generic")) return {};
  CompiledDescription result{{}, {}, Location::inFile(path.string())};
  Fields fields(bytes.substr(sizeOffset), result.location);
  result.file.model.set_description(fields.string());
  if (!result.file.description.ParseFromString(result.file.model.description())) fields.refuse();
  result.trailer = fields.rest;
  return result;
}

std::vector<std::string> CompiledDescription::labels() const {
  // The numbers of a classifier and of its string labels in Core ML's protobuf.
  constexpr std::uint64_t classifier = 403;
  constexpr std::uint64_t strings = 100;
  Fields fields(trailer, location);
  if (fields.number() != classifier || fields.number() != strings) {
    Diagnostic error = makeError(location, Code::unreadableFile,
                                 "the classifier's labels are in a form that milane cannot read");
    error.fix = "start from the model's .mlpackage";
    fail(std::move(error));
  }
  std::vector<std::string> found;
  for (std::uint64_t count = fields.number(); count > 0; --count) found.push_back(fields.string());
  return found;
}

bool CompiledDescription::classifies(std::string_view name) const {
  const std::uint64_t length = name.size();
  std::string ending(reinterpret_cast<const char*>(&length), sizeof length);
  return trailer.ends_with(ending.append(name).append(sizeof length, '\0'));
}

}  // namespace milane::formats
