// The zip archive around .npz files, by way of libzip.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/location.h"

namespace milane::formats {

struct ZipMember {
  std::string name;
  /// A copy, aligned for any element type.
  std::shared_ptr<std::byte[]> data;
  std::size_t size = 0;
};

/// Gives `visit` each member's name, and a function that extracts it and checks its CRC. Throws
/// Error at `file`.
void readZip(std::string_view bytes, const Location& file,
             llvm::function_ref<void(std::string, llvm::function_ref<ZipMember()>)> visit);

inline constexpr std::size_t longestZipName = 0xFFFF;

/// A member that holds `head` and then `body`.
struct NewZipMember {
  /// UTF-8.
  std::string name;
  std::string head;
  std::span<const std::byte> body;
};

/// Stores members uncompressed and with a fixed date, so equal contents give equal archives. Throws
/// std::system_error.
void writeZip(std::span<const NewZipMember> members, const std::filesystem::path& path);

}  // namespace milane::formats
