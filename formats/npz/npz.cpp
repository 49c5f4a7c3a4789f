#include "milane/npz.h"

#include <set>

#include <llvm/Support/ConvertUTF.h>

#include "formats/npz/npy.h"
#include "formats/npz/npz.h"
#include "formats/npz/zip.h"
#include "support/diagnostics.h"
#include "support/files/atomic_output.h"
#include "support/files/mapped_file.h"

namespace milane {
namespace {

using namespace formats;

constexpr std::string_view extension = ".npy";

/// Python can give a member this name.
bool isArrayName(std::string_view name) {
  const auto* start = reinterpret_cast<const llvm::UTF8*>(name.data());
  return name.size() + extension.size() <= longestZipName &&
         name.find('\0') == std::string_view::npos &&
         llvm::isLegalUTF8String(&start, start + name.size());
}

}  // namespace

void formats::forEachArray(
    const std::filesystem::path& file,
    llvm::function_ref<void(const std::string&, llvm::function_ref<Tensor()>)> visit) {
  const auto location = Location::inFile(file.string());
  const auto contents = MappedFile::open(file);
  const auto refuse = [&](std::string_view what, std::string fix) {
    Diagnostic error = makeError(location, Code::badNpz, "this is {}, not an .npz archive", what);
    error.fix = std::move(fix);
    fail(std::move(error));
  };
  if (contents.text().starts_with(npyMagic)) {
    refuse("one .npy array with no name", "name each array, as in numpy.savez(file, x=array)");
  }
  if (contents.isGitLfsPointer()) refuse("a Git LFS pointer", "fetch the file with `git lfs pull`");

  std::set<std::string> names;
  readZip(contents.text(), location, [&](std::string name, llvm::function_ref<ZipMember()> read) {
    if (name.ends_with(extension)) name.resize(name.size() - extension.size());
    if (!names.insert(name).second) {
      fail(location, Code::badNpz, "it holds two arrays called '{}'", name);
    }
    visit(name, [&] { return readNpy(read(), location); });
  });
}

Tensors loadNpz(const std::filesystem::path& file,
                const std::function<bool(std::string_view)>& isWanted) {
  Tensors tensors;
  forEachArray(file, [&](const std::string& name, llvm::function_ref<Tensor()> read) {
    if (!isWanted || isWanted(name)) tensors[name] = read();
  });
  return tensors;
}

void saveNpz(const Tensors& tensors, const std::filesystem::path& file) {
  const auto location = Location::inFile(file.string());
  for (const auto& [name, tensor] : tensors) {
    if (!isArrayName(name)) {
      fail(location, Code::badNpz,
           "'{}' cannot name an array: a name is under 64 KiB of UTF-8, with no zero byte",
           name.substr(0, 100));
    }
    if (tensor.dtype() == DType::string) {
      fail(location, Code::badNpz,
           "'{}' holds strings, but only floats, integers and bools can be saved", name);
    }
  }
  std::vector<Tensor> arrays;
  std::vector<NewZipMember> members;
  for (const auto& [name, tensor] : tensors) {
    const Tensor& array = arrays.emplace_back(tensor.to(numpyType(tensor.dtype())));
    members.push_back({name + std::string(extension), npyHeader(array), array.bytes()});
  }
  replaceFileByPath(file, [&](const std::filesystem::path& path) { writeZip(members, path); });
}

}  // namespace milane
