#include "tools/picture/picture.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include <spawn.h>
#include <sys/wait.h>

#include "milane/read.h"
#include "runtime/compile/plan.h"
#include "support/diagnostics.h"
#include "support/files/atomic_output.h"
#include "tools/picture/diagram.h"

extern "C" char** environ;  // macOS declares it in no header.

namespace milane::tools {
namespace {

/// A file with no name, which goes when this does. Unlike a pipe it never fills, so a child that
/// reads and writes several cannot block. Throws std::system_error.
class UnnamedFile {
 public:
  explicit UnnamedFile(std::string_view bytes = {}) : file_(std::tmpfile()) {
    const bool isWritten = file_ && (bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(),
                                                                  file_.get()) == bytes.size());
    checkedCall(isWritten ? std::fseek(file_.get(), 0, SEEK_SET) : -1);
  }

  int descriptor() const { return fileno(file_.get()); }

  std::string contents() const {
    checkedCall(std::fseek(file_.get(), 0, SEEK_SET));
    std::string bytes;
    std::array<char, 4096> piece{};
    while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file_.get())) {
      bytes.append(piece.data(), count);
    }
    checkedCall(std::ferror(file_.get()) ? -1 : 0);
    return bytes;
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  std::unique_ptr<std::FILE, Close> file_;
};

/// Throws Error, or std::system_error.
std::string svgFromGraphviz(std::string_view dot, const Location& output) {
  const UnnamedFile in(dot), out, err;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, in.descriptor(), 0);
  posix_spawn_file_actions_adddup2(&files, out.descriptor(), 1);
  posix_spawn_file_actions_adddup2(&files, err.descriptor(), 2);
  std::string program = "dot", format = "-Tsvg";
  const std::array<char*, 3> words{program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    Diagnostic problem = makeError(
        output, Code::outputFailed, "an .svg is laid out by Graphviz's `dot`, which {}",
        error == ENOENT ? "is not on the PATH"
                        : "could not be started: " + std::generic_category().message(error));
    problem.fix = "`brew install graphviz` or `apt install graphviz`, or write a .dot file";
    fail(std::move(problem));
  }

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) checkedCall(-1);
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return out.contents();
  const std::string said = err.contents();
  fail(output, Code::outputFailed, "Graphviz's `dot` ended with {} {}{}{}",
       WIFEXITED(status) ? "status" : "signal",
       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), said.empty() ? "" : ": ",
       said.substr(0, said.find('\n')));
}

picture::Diagram wholeDiagram(const std::filesystem::path& model, const PictureOptions& options) {
  if (!codegen::isCompiledFolder(model)) {
    const Program program = load(model, {.checks = Checks::types, .onWarning = options.onWarning});
    return picture::diagramOf(program, program.module().function(options.function), options.target);
  }
  const auto plan = runtime::Plan::read(model, options.onWarning);
  if (!options.function.empty() && options.function != "main") {
    fail(plan.location, Code::badOption,
         "a compiled folder's function was chosen when it was compiled");
  }
  return picture::diagramOf(plan, options.target.value_or(*plan.target));
}

}  // namespace

std::string toDot(const std::filesystem::path& model, const PictureOptions& options) {
  if (options.depth < 0) {
    fail({}, Code::badOption, "expected a depth of 0 or more, but found {}", options.depth);
  }
  picture::Diagram diagram = wholeDiagram(model, options);
  if (options.around.empty()) return picture::dotText(diagram);
  return picture::dotText(
      picture::neighbourhood(std::move(diagram), options.around, options.depth));
}

void savePicture(const std::filesystem::path& model, const std::filesystem::path& file,
                 const PictureOptions& options) {
  const auto location = Location::inFile(file);
  const bool isSvg = file.extension() == ".svg";
  if (!isSvg && file.extension() != ".dot") {
    fail(location, Code::badOption, "a picture's name must end in .dot or .svg");
  }
  if (std::error_code absent; std::filesystem::equivalent(model, file, absent)) {
    fail(location, Code::outputRefused, "the picture would replace the model");
  }
  std::string text = toDot(model, options);
  // Before the output is begun, so that interrupting a long layout leaves nothing behind.
  try {
    if (isSvg) text = svgFromGraphviz(text, location);
  } catch (const std::system_error& error) {
    fail(location, Code::outputFailed, "cannot run Graphviz's `dot`: {}", error.code().message());
  }
  replaceFile(file, [&](OutputFile& out) { out.write(text); });
}

}  // namespace milane::tools
