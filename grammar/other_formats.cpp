#include "grammar/other_formats.h"

#include <algorithm>

#include <llvm/ADT/StringRef.h>

#include "formats/e5/recognition.h"
#include "grammar/onnx/reader.h"
#include "grammar/text/lexer.h"

namespace milane::grammar {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::string_view fixForE5 =
    "`milane inspect` shows it; other commands take the model that it was compiled from";

[[noreturn]] void refuse(const Location& location, std::string_view found, std::string_view fix) {
  Diagnostic error = makeError(location, Code::notMil, "expected MIL text, found {}", found);
  error.fix = fix;
  fail(std::move(error));
}

/// `main[CoreML8](%x: ...`, or `main(%x: ...` from older releases.
bool isPythonPrintout(Lexer lexer) {
  const char opening = lexer.peek();
  lexer.advance();
  lexer.advance();
  const Text third = lexer.next().text;
  return opening == '[' ? third.starts_with("CoreML") : opening == '(' && third == "%";
}

}  // namespace

void refuseFolder(const fs::path& folder) {
  const auto holds = [&](const char* name) {
    std::error_code ignored;
    return fs::exists(folder / name, ignored);
  };
  const auto at = Location::inFile(folder.string());
  if (holds("model0")) {
    refuse(at, "a pipeline of models",
           fmt::format("name one of its stages, such as {}", (folder / "model0").string()));
  }
  if (holds("model.espresso.net")) {
    refuse(at, "a model in Core ML's older neural network format",
           "convert the model again with convert_to=\"mlprogram\"");
  }
  if (holds("Data/com.apple.CoreML")) {
    refuse(at, "an .mlpackage that has lost its Manifest.json",
           "copy it again, or name the .mlmodel file inside it");
  }
  if (holds("manifest.json") && (holds("step0-ane") || holds("step0-cpu"))) {
    refuse(at, "a folder that milane compiled", "`milane run` takes it whole; else name one step");
  }
  if (holds("model.onnx")) refuse(at, "a folder with an ONNX model", "name its model.onnx");
  if (holds("config.json")) {
    refuse(at, "a Hugging Face checkpoint",
           "`milane compile` takes it, and other commands the result");
  }
  if (!formats::e5FilesIn(folder).empty())
    refuse(at, "an E5 bundle that Core ML compiled", fixForE5);
  refuse(at, "a folder with no model.mil", "");
}

void refuseBinary(const std::string& name, std::string_view bytes) {
  // MIL's first word is text, and other formats start with tags and sizes.
  constexpr std::size_t opening = 16;
  const auto isControl = [](unsigned char byte) { return byte < '\t'; };
  if (std::ranges::none_of(bytes.substr(0, opening), isControl)) return;
  const auto at = Location::inFile(name);
  if (fs::path(name).extension() == ".mlmodel") {
    refuse(at, "an .mlmodel", "`milane fmt MODEL -o FILE` writes its text");
  }
  if (formats::hasE5Magic(bytes) || fs::path(name).extension() == ".e5") {
    refuse(at, "an E5 program that Core ML compiled", fixForE5);
  }
  if (isOnnx(name)) refuse(at, "an ONNX model", "`milane opt MODEL -o FOLDER` writes it as MIL");
  if (bytes.size() > 2 && bytes[0] == '\x08' && bytes[2] == '\x12')
    refuse(at, "a protobuf", "if it is an ONNX model, end its name in .onnx");
  if (bytes.starts_with("PK\3\4")) refuse(at, "a zip archive", "if it holds a model, unpack it");
  if (bytes.starts_with("\0\5\26\7"sv)) {
    refuse(at, "the metadata that macOS keeps beside a file", "name the file without its '._'");
  }
  constexpr std::size_t firstRecord = 64;
  if (bytes.size() > firstRecord && bytes.substr(firstRecord).starts_with("\xEF\xBE\xAD\xDE")) {
    refuse(at, "a weight file", "name the model.mil that uses it");
  }
  refuse(at, "binary data", "if it is UTF-16 with no byte order mark, or UTF-32, save it as UTF-8");
}

void refuseOtherText(const Input& input) {
  const Lexer lexer(input.source->text());
  const Location at = input.at(lexer.next().text);
  const Text text = input.source->text().substr(at.offset);
  if (text.starts_with("version https://git-lfs")) {
    refuse(at, "a Git LFS pointer", "fetch the file with `git lfs pull`");
  }
  if (isPythonPrintout(lexer)) {
    refuse(at, "coremltools' Python printout of a program",
           "save the model, compile it, and use the model.mil in its .mlmodelc");
  }
  const std::string start = llvm::StringRef(text).take_front(16).lower();
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    refuse(at, "a web page", "download the raw file, not the page that shows it");
  }
}

}  // namespace milane::grammar
