#include "support/files/mapped_file.h"

#include <llvm/Support/MemoryBuffer.h>

#include "support/diagnostics.h"

namespace milane::inline support {

MappedFile MappedFile::open(const std::filesystem::path& path, std::error_code& error) {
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
  if (error) {
    fail(Location::inFile(path.string()), Code::unreadableFile, "cannot read it: {}",
         error.message());
  }
  return file;
}

}  // namespace milane::inline support
