#include "terminal.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/progress.h"

namespace milane::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

void report(const Diagnostic& diagnostic) {
  const bool colour =
      isatty(STDERR_FILENO) && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  printAside(render(diagnostic, colour));
}

void printAside(std::string_view text) {
  const auto hidden = tools::hideProgress();
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void print(std::string_view text) {
  const auto hidden = tools::hideProgress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return;
  }
  Diagnostic error;
  error.message = fmt::format("cannot write to standard output: {}", std::strerror(errno));
  error.code = "output-failed";
  throw Error({error});
}

bool isStandardOutput(const std::string& path) {
  struct stat named{};
  struct stat output{};
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         named.st_dev == output.st_dev && named.st_ino == output.st_ino;
}

std::string paragraph(std::string_view label, std::string_view text) {
  constexpr std::size_t indent = 12;
  constexpr std::size_t width = 80;
  std::string lines;
  while (!text.empty()) {
    std::size_t end = text.size() <= width - indent ? text.size() : text.rfind(' ', width - indent);
    end = std::min(end, text.size());
    lines += fmt::format("{:{}}{}\n", lines.empty() ? label : "", indent, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string milliseconds(double seconds) { return fmt::format("{:.3f} ms", seconds * 1e3); }

std::string describe(std::string_view name, DType dtype, const Shape& shape) {
  std::string sizes;
  for (const std::int64_t size : shape) {
    sizes += sizes.empty() ? "" : ", ";
    sizes += size == unknownSize ? "?" : std::to_string(size);
  }
  return fmt::format("{}: {} [{}]", name, toString(dtype), sizes);
}

}  // namespace milane::cli
