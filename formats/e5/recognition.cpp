#include "formats/e5/recognition.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <optional>

namespace milane::formats {
namespace {

namespace fs = std::filesystem;

template <class Integer>
std::optional<std::int64_t> e5NumberAt(std::string_view bytes, std::int64_t offset) {
  Integer value = 0;
  if (offset < 0 || offset + std::int64_t{sizeof value} > std::ssize(bytes)) return std::nullopt;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// Where field 0 is, in the table that the offset at `reference` leads to. Else -1.
std::int64_t firstFieldBehind(std::string_view bytes, std::int64_t reference) {
  const auto distance = e5NumberAt<std::uint32_t>(bytes, reference);
  if (!distance) return -1;
  const std::int64_t table = reference + *distance;
  const auto toVtable = e5NumberAt<std::int32_t>(bytes, table);
  if (!toVtable) return -1;
  const std::int64_t field = e5NumberAt<std::uint16_t>(bytes, table - *toVtable + 4).value_or(0);
  return field == 0 ? -1 : table + field;
}

void addE5Files(const fs::path& folder, bool entersBundles, std::vector<fs::path>& files) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    // macOS keeps metadata in such files, on disks that have no other place for it.
    if (path.filename().string().starts_with("._")) continue;
    std::error_code ignored;
    if (path.extension() == ".e5" && entry->is_regular_file(ignored)) files.push_back(path);
    if (path.extension() == ".bundle" && entersBundles) addE5Files(path, false, files);
  }
}

}  // namespace

bool hasE5Magic(std::string_view bytes) {
  const std::int64_t header = firstFieldBehind(bytes, 0);
  return e5NumberAt<std::uint16_t>(bytes, firstFieldBehind(bytes, header)) == e5Magic;
}

std::vector<fs::path> e5FilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  addE5Files(folder, true, files);
  std::ranges::sort(files);
  return files;
}

}  // namespace milane::formats
