#include "milane/weights.h"

#include "formats/npz/npz.h"
#include "formats/safetensors/safetensors.h"
#include "support/diagnostics.h"

namespace milane {

struct Weights::Contents : formats::StoredTensors {
  std::string file;
};

namespace {

namespace fs = std::filesystem;

fs::path weightsInFolder(const fs::path& folder) {
  std::error_code ignored;
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(fs::symlink_status(folder / name, ignored))) return folder / name;
  }
  Diagnostic error =
      makeError(Location::inFile(folder.string()), Code::unreadableFile,
                "this folder holds neither model.safetensors nor model.safetensors.index.json");
  error.fix = fs::exists(folder / "pytorch_model.bin", ignored)
                  ? "convert pytorch_model.bin with safetensors.torch.save_file"
                  : "name the file of weights itself";
  fail(std::move(error));
}

formats::StoredTensors readStoredTensors(const fs::path& file) {
  if (file.extension() == ".json") return formats::readShardedSafetensors(file);
  if (file.extension() != ".npz") return formats::readSafetensors(file);
  formats::StoredTensors stored;
  formats::forEachArray(file, [&](const std::string& name, llvm::function_ref<Tensor()> read) {
    try {
      const auto array = std::make_shared<const Tensor>(read());
      stored.byName[name] = {array->dtype(), array->shape(), array->bytes(), array};
    } catch (const Error& error) {
      stored.byName[name].refusal = error.diagnostics().front();
    }
  });
  return stored;
}

/// `longer` is `shorter` with more parts before or after it.
bool addsNameParts(std::string_view longer, std::string_view shorter) {
  if (longer.size() <= shorter.size()) return false;
  return (longer.starts_with(shorter) && longer[shorter.size()] == '.') ||
         (longer.ends_with(shorter) && longer[longer.size() - shorter.size() - 1] == '.');
}

std::string fixForWeight(std::string_view wanted, std::span<const std::string_view> names) {
  // A forgotten `model.` or `.weight` is many edits away, and likelier than a name that is few.
  for (const std::string_view name : names) {
    if (addsNameParts(name, wanted) || addsNameParts(wanted, name)) {
      return fmt::format("did you mean '{}'?", name);
    }
  }
  std::string fix = didYouMean(wanted, names);
  if (!fix.empty() || names.empty()) return fix;
  return fmt::format("it holds {}, such as '{}'", countOf(std::ssize(names), "tensor"), names[0]);
}

}  // namespace

Weights Weights::open(const fs::path& path) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored) ? weightsInFolder(path) : path;
  return {std::make_shared<const Contents>(Contents{readStoredTensors(file), file.string()}), ""};
}

Weights Weights::scope(std::string_view prefix) const {
  const bool needsDot = !prefix.empty() && !prefix.ends_with('.');
  return {contents_, fmt::format("{}{}{}", prefix_, prefix, needsDot ? "." : "")};
}

Tensor Weights::operator[](Name name) const {
  const std::string wanted = prefix_ + std::string(name.text);
  const auto& all = contents_->byName;
  if (const auto found = all.find(wanted); found != all.end()) return found->second.load();

  std::vector<std::string_view> known;
  known.reserve(all.size());
  for (const auto& entry : all) known.emplace_back(entry.first);
  Diagnostic error =
      makeError(Location::inFile(name.where.file_name(), name.where.line()), Code::unknownWeight,
                "{} has no tensor called '{}'", contents_->file, wanted);
  error.fix = fixForWeight(wanted, known);
  fail(std::move(error));
}

bool Weights::contains(std::string_view name) const {
  return contents_->byName.contains(prefix_ + std::string(name));
}

std::vector<std::string> Weights::names() const {
  const auto& all = contents_->byName;
  std::vector<std::string> found;
  for (auto at = all.lower_bound(prefix_); at != all.end() && at->first.starts_with(prefix_);
       ++at) {
    found.push_back(at->first.substr(prefix_.size()));
  }
  return found;
}

Tensors Weights::tensors() const {
  Tensors found;
  for (const std::string& name : names()) found.emplace(name, (*this)[name]);
  return found;
}

const Metadata& Weights::metadata() const { return contents_->metadata; }

}  // namespace milane
