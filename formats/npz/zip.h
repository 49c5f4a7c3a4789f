// As much of the zip format as numpy uses: stored or deflated members, with or without zip64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/files/output_file.h"
#include "support/location.h"

namespace milane::runtime {

struct ZipMember {
  std::string name;
  /// A copy, aligned for any element type.
  std::shared_ptr<std::byte[]> data;
  std::size_t size = 0;
};

/// Extracts every member and checks its CRC. Throws Error at `file`.
std::vector<ZipMember> readZip(std::string_view archive, const ir::Location& file);

/// Stores members uncompressed and without a date, so equal contents give equal archives. It always
/// uses zip64, so size needs no special case, and never seeks, so it can write to a pipe.
class ZipWriter {
 public:
  static constexpr std::size_t longestName = 0xFFFF;

  explicit ZipWriter(codegen::OutputFile& file) : file_(file) {}

  /// A member that holds `head` and then `body`. `name` is UTF-8.
  void add(std::string_view name, std::string_view head, std::string_view body);
  void finish();

 private:
  codegen::OutputFile& file_;
  std::string directory_;
  std::uint64_t count_ = 0;
};

}  // namespace milane::runtime
