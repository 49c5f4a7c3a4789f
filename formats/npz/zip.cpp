#include "formats/npz/zip.h"

#include <algorithm>
#include <new>
#include <system_error>
#include <tuple>

#include <zip.h>

#include "support/diagnostics.h"
#include "support/files/output_file.h"

namespace milane::formats {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

struct ZipError : zip_error_t {
  ZipError() : zip_error_t() { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

Archive openZip(std::string_view bytes, const Location& file) {
  if (!bytes.starts_with("PK")) {
    fail(file, Code::badNpz, "this is not an .npz archive, as numpy.savez writes them");
  }
  ZipError error;
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  if (!source) throw std::bad_alloc();
  Archive archive(zip_open_from_source(source, ZIP_RDONLY | ZIP_CHECKCONS, &error), zip_discard);
  if (archive) return archive;
  zip_source_free(source);
  const int code = zip_error_code_zip(&error);
  fail(file, Code::badNpz, "the archive is damaged: {}",
       code == ZIP_ER_NOZIP    ? "it is cut short, or its directory is misplaced"
       : code == ZIP_ER_EXISTS ? "two members have one name"
                               : zip_error_strerror(&error));
}

ZipMember extract(zip_t* archive, const zip_stat_t& entry, const Location& file) {
  const auto require = [&](bool holds, std::string_view problem) {
    if (!holds) fail(file, Code::badNpz, "'{}' {}", entry.name, problem);
  };
  // Other methods can make any size of a few bytes.
  constexpr std::uint64_t bestDeflation = 1032;
  require(entry.comp_method == ZIP_CM_STORE || entry.comp_method == ZIP_CM_DEFLATE,
          fmt::format("is compressed by method {}, not stored or deflated", entry.comp_method));
  require(entry.size / bestDeflation <= entry.comp_size,
          fmt::format("is damaged: {} bytes cannot hold {}", entry.comp_size, entry.size));
  require(entry.encryption_method == ZIP_EM_NONE, "is encrypted");
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
      zip_fopen_index(archive, entry.index, 0), zip_fclose);
  require(member != nullptr, fmt::format("is damaged: {}", zip_strerror(archive)));

  // Only a read that meets the end checks the CRC, so there is room for one byte more.
  const std::shared_ptr<std::byte[]> data(new (std::nothrow) std::byte[entry.size + 1]);
  require(data != nullptr, fmt::format("has {} bytes, which do not fit in memory", entry.size));
  std::uint64_t size = 0;
  for (zip_int64_t count = 1; count > 0 && size <= entry.size; size += count) {
    constexpr std::uint64_t mostAtOnce = 1 << 20;
    count = zip_fread(member.get(), data.get() + size, std::min(entry.size + 1 - size, mostAtOnce));
    if (count < 0) require(false, fmt::format("is damaged: {}", zip_file_strerror(member.get())));
  }
  require(size == entry.size, "is damaged: it has not the size that the directory gives");
  return {entry.name, data, entry.size};
}

}  // namespace

void readZip(std::string_view bytes, const Location& file,
             llvm::function_ref<void(std::string, llvm::function_ref<ZipMember()>)> visit) {
  const Archive archive = openZip(bytes, file);
  std::vector<zip_stat_t> entries;
  std::uint64_t unclaimed = bytes.size();
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t& entry = entries.emplace_back();
    // Members that share their bytes would let a small file fill the memory.
    if (zip_stat_index(archive.get(), i, 0, &entry) != 0 || entry.comp_size > unclaimed) {
      fail(file, Code::badNpz, "the archive is damaged: its members overlap");
    }
    unclaimed -= entry.comp_size;
  }
  for (const zip_stat_t& entry : entries) {
    visit(entry.name, [&] { return extract(archive.get(), entry, file); });
  }
}

void writeZip(std::span<const NewZipMember> members, const std::filesystem::path& path) {
  // libzip writes no file for an empty archive, which is just its last record.
  if (members.empty()) return writeNewFile(path, "PK\5\6" + std::string(18, '\0'));
  Archive archive(zip_open(path.c_str(), ZIP_CREATE | ZIP_EXCL, nullptr), zip_discard);
  const auto require = [&](bool holds) {
    if (holds) return;
    const int reason = archive ? zip_error_code_system(zip_get_error(archive.get())) : errno;
    throw std::system_error(reason != 0 ? reason : EIO, std::generic_category());
  };
  require(archive != nullptr);
  for (const auto& [name, head, body] : members) {
    const auto fragment = [](std::span<const std::byte> bytes) {
      return zip_buffer_fragment_t{
          reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(bytes.data())), bytes.size()};
    };
    const zip_buffer_fragment_t parts[] = {fragment(std::as_bytes(std::span(head))),
                                           fragment(body)};
    zip_source_t* source =
        zip_source_buffer_fragment(archive.get(), parts, body.empty() ? 1 : 2, 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    constexpr zip_uint16_t firstDay = 0x21;  // 1 January 1980.
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
            zip_file_set_dostime(archive.get(), index, 0, firstDay, 0) == 0);
  }
  require(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // Closing has freed it.
}

}  // namespace milane::formats
