#include "model_text.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace milane::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void failToRead(const std::string& file, int reason) {
  Diagnostic error;
  error.code = "unreadable-file";
  error.message = std::string("cannot read it: ") + std::strerror(reason);
  error.position.file = file;
  throw Error({error});
}

ModelText readAll(std::FILE* stream, const std::string& file) {
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), stream)) {
    bytes.append(piece.data(), size);
  }
  if (std::ferror(stream)) failToRead(file, errno);
  return {file, std::move(bytes)};
}

struct Closer {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

}  // namespace

ModelText textOf(const std::string& model) {
  if (model == standardInput) return readAll(stdin, "<stdin>");
  std::error_code ignored;
  const std::string file =
      fs::is_directory(model, ignored) ? (fs::path(model) / "model.mil").string() : model;
  const std::unique_ptr<std::FILE, Closer> stream(std::fopen(file.c_str(), "rb"));
  if (stream) return readAll(stream.get(), file);
  const int reason = errno;
  load(model, {.checks = Checks::syntax});  // Its error tells what kind of folder this is.
  if (file == model) failToRead(file, reason);
  Diagnostic error;
  error.code = "not-mil";
  error.message = "expected MIL text, found an .mlpackage";
  error.position.file = model;
  error.fix = "`milane fmt MODEL -o FILE` writes its text";
  throw Error({error});
}

Program readModel(const std::string& model, const ReadOptions& options) {
  if (model != standardInput) return load(model, options);
  const ModelText text = textOf(model);
  return parse(text.bytes, text.file, options);
}

}  // namespace milane::cli
