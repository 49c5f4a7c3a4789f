#include "runtime/ane/foundation.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include "runtime/ane/errors.h"

namespace milane::ane {

Id Foundation::string(const std::string& text) const {
  const auto* bytes = reinterpret_cast<const llvm::UTF8*>(text.data());
  const bool isUtf8 = llvm::isLegalUTF8String(&bytes, bytes + text.size());
  Id made = isUtf8 ? makeString_(text.c_str()) : nullptr;
  if (!made) failDevice({}, "Apple's frameworks take only UTF-8, and '{}' is not", text);
  return made;
}

Id Foundation::dictionary(const std::vector<std::pair<std::string, Id>>& entries) const {
  std::vector<Id> keys;
  std::vector<Id> objects;
  for (const auto& [key, object] : entries) {
    keys.push_back(string(key));
    objects.push_back(object);
  }
  return makeDictionary_(objects.data(), keys.data(), keys.size());
}

Id Foundation::folderUrl(const std::filesystem::path& folder) const {
  return makeUrl_(string(std::filesystem::absolute(folder).string()), true);
}

std::optional<std::string> Foundation::text(Id string) const {
  const char* bytes = isA(string, string_) ? utf8_(string) : nullptr;
  if (!bytes) return std::nullopt;
  return bytes;
}

std::optional<std::int64_t> Foundation::integer(Id number) const {
  if (!isA(number, number_)) return std::nullopt;
  return longLongValue_(number);
}

std::optional<std::vector<Id>> Foundation::elements(Id array) const {
  if (!isA(array, array_)) return std::nullopt;
  std::vector<Id> objects(count_(array));
  for (std::size_t i = 0; i < objects.size(); ++i) objects[i] = objectAt_(array, i);
  return objects;
}

std::optional<std::filesystem::path> Foundation::path(Id url) const {
  return isA(url, url_) ? text(path_(url)) : std::nullopt;
}

std::optional<double> Foundation::realProperty(Id object, const char* name) const {
  // As text, so that no message returns its result in a floating-point register.
  const std::optional<std::string> digits = description(valueFor_(object, string(name)));
  double value = 0;
  if (!digits || llvm::StringRef(*digits).getAsDouble(value)) return std::nullopt;
  return value;
}

Id Foundation::entry(Id dictionary, const char* key) const {
  return isA(dictionary, dictionary_) ? objectFor_(dictionary, string(key)) : nullptr;
}

std::optional<std::string> Foundation::description(Id object) const {
  const std::optional<std::string> lines = text(description_(object));
  if (!lines) return std::nullopt;
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::SplitString(*lines, parts, "\n");
  for (llvm::StringRef& part : parts) part = part.trim();
  return llvm::join(parts, " ");
}

std::vector<Foundation::ErrorParts> Foundation::errorChain(Id error) const {
  constexpr std::size_t deepest = 16;
  std::vector<ErrorParts> chain;
  for (; isA(error, error_) && chain.size() < deepest;
       error = entry(userInfo_(error), "NSUnderlyingError")) {
    chain.push_back(
        {text(domain_(error)).value_or(""), code_(error), description(error).value_or("")});
  }
  return chain;
}

std::string Foundation::errorText(Id error) const {
  std::string words;
  // A description quotes those underneath it only so far, or not at all.
  for (const ErrorParts& link : errorChain(error)) {
    if (words.find(link.description) != std::string::npos) continue;
    words += (words.empty() ? "" : "; caused by: ") + link.description;
  }
  return words;
}

}  // namespace milane::ane
