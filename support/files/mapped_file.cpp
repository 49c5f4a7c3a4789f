#include "support/files/mapped_file.h"

#include <cstdlib>

#include <fcntl.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/MemoryBuffer.h>
#include <unistd.h>

#include "support/diagnostics.h"
#include "support/limits.h"
#include "support/on_exit.h"

namespace milane::inline support {
namespace {

/// LLVM's own reader has no limit, and aborts when the memory ends.
MappedFile readStream(int descriptor, const std::string& name, std::error_code& error) {
  std::unique_ptr<std::byte, void (*)(void*)> memory(nullptr, std::free);
  std::size_t size = 0;
  for (std::size_t room = 0;;) {
    if (size == room) {
      room = std::max<std::size_t>(2 * room, 1 << 16);
      void* larger = size > limits::streamBytes ? nullptr : std::realloc(memory.get(), room);
      if (!larger) {
        fail(Location::inFile(name), Code::limitExceeded,
             "it has no end after {} bytes; a pipe or a device may give {}, if they fit in memory",
             size, limits::streamBytes);
      }
      std::ignore = memory.release();
      memory.reset(static_cast<std::byte*>(larger));
    }
    const auto count =
        llvm::sys::RetryAfterSignal(-1, ::read, descriptor, memory.get() + size, room - size);
    error.assign(count < 0 ? errno : 0, std::generic_category());
    if (error) return {};
    const std::span<const std::byte> bytes(memory.get(), size += count);
    if (count == 0) return {bytes, std::move(memory)};
  }
}

void requireRead(const std::error_code& error, const std::string& name) {
  if (!error) return;
  fail(Location::inFile(name), Code::unreadableFile, "cannot read it: {}", error.message());
}

}  // namespace

MappedFile MappedFile::open(const std::filesystem::path& path, std::error_code& error) {
  if (std::filesystem::is_other(path, error)) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    error.assign(descriptor < 0 ? errno : 0, std::generic_category());
    if (error) return {};
    const OnExit closing([=] { ::close(descriptor); });
    return readStream(descriptor, path.string(), error);
  }
  auto opened = llvm::MemoryBuffer::getFile(path.string(), /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  error = opened.getError();
  if (error) return {};
  const std::shared_ptr<llvm::MemoryBuffer> buffer = std::move(*opened);
  return {std::as_bytes(std::span(buffer->getBufferStart(), buffer->getBufferSize())), buffer};
}

MappedFile MappedFile::open(const std::filesystem::path& path) {
  std::error_code error;
  MappedFile file = open(path, error);
  requireRead(error, path.string());
  return file;
}

MappedFile MappedFile::standardInput(const std::string& name) {
  std::error_code error;
  MappedFile file = readStream(STDIN_FILENO, name, error);
  requireRead(error, name);
  return file;
}

}  // namespace milane::inline support
