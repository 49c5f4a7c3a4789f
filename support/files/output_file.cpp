#include "support/files/output_file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

namespace milane::inline support {
namespace {

/// Calls `write(done, count)` until it has taken `size` bytes.
template <class Write>
void writeInParts(std::size_t size, Write write) {
  constexpr std::size_t largestWrite = 1 << 30;  // macOS refuses 2 GiB or more at once.
  for (std::size_t done = 0; done < size;) {
    const auto sent = write(done, std::min(size - done, largestWrite));
    if (sent < 0 && errno == EINTR) continue;
    done += checkedCall(static_cast<int>(sent));
  }
}

}  // namespace

int checkedCall(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

OutputFile::OutputFile(const std::filesystem::path& path)
    : descriptor_(
          checkedCall(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) {}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  constexpr std::size_t capacity = 1 << 16;
  size_ += bytes.size();
  if (buffer_.size() + bytes.size() > capacity) {
    send(buffer_);
    buffer_.clear();
  }
  if (bytes.size() > capacity) return send(bytes);
  buffer_ += bytes;
}

void OutputFile::sync([[maybe_unused]] Reach reach) {
  send(buffer_);
  buffer_.clear();
#if defined(F_FULLFSYNC)
  if (reach == Reach::medium && ::fcntl(descriptor_, F_FULLFSYNC) == 0) return;
#endif
  // Some file systems cannot sync a folder.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) checkedCall(-1);
}

void OutputFile::close() {
  send(buffer_);
  checkedCall(::close(std::exchange(descriptor_, -1)));
}

void OutputFile::send(std::string_view bytes) const {
  writeInParts(bytes.size(), [&](std::size_t done, std::size_t count) {
    return ::write(descriptor_, bytes.data() + done, count);
  });
}

void OutputFile::writeAt(std::int64_t offset, std::span<const std::byte> bytes) const {
  writeInParts(bytes.size(), [&](std::size_t done, std::size_t count) {
    return ::pwrite(descriptor_, bytes.data() + done, count, offset + static_cast<off_t>(done));
  });
}

void writeNewFile(const std::filesystem::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.close();
}

}  // namespace milane::inline support
