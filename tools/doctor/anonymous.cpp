#include "tools/doctor/anonymous.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <pwd.h>
#include <unistd.h>

namespace milane::probing {
namespace {

using llvm::StringRef;

std::string urlEncoded(StringRef path) {
  std::string text;
  for (const char byte : path) {
    const bool isPlain = llvm::isAlnum(byte) || StringRef("/-._~").contains(byte);
    text +=
        isPlain ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return text;
}

/// A short name is in many words, so it counts only where it is one.
bool isSecretAt(StringRef text, std::size_t at, StringRef secret) {
  constexpr std::size_t shortestInsideWords = 4;
  if (!text.substr(at, secret.size()).equals_insensitive(secret)) return false;
  if (secret.size() >= shortestInsideWords) return true;
  const std::size_t end = at + secret.size();
  return (at == 0 || !llvm::isAlpha(text[at - 1])) &&
         (end == text.size() || !llvm::isAlpha(text[end]));
}

constexpr const char* pathEnds = "\"',;:)}\n";

bool startsPath(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  for (const char* start : {"~/", "<tmp>", "<path>", "file:/"}) {
    if (rest.starts_with(start)) return true;
  }
  const bool startsWord = at == 0 || !llvm::isAlnum(text[at - 1]);
  return startsWord && rest.size() > 1 && rest[0] == '/' && rest[1] != ' ' &&
         !rest.starts_with("/System/Library/") && !rest.starts_with("/usr/lib/");
}

}  // namespace

Anonymizer::Anonymizer(std::vector<std::string> paths) : paths_(std::move(paths)) {
  std::erase(paths_, "");
  const auto add = [&](const char* given, const char* standIn) {
    const StringRef text = StringRef(given ? given : "").rtrim('/');
    if (text.empty()) return;
    secrets_.push_back({text.str(), standIn});
    secrets_.push_back({urlEncoded(text), standIn});
  };
  const auto addFolder = [&](const char* folder, const char* standIn) {
    add(folder, standIn);
    std::error_code ignored;
    if (folder) add(std::filesystem::canonical(folder, ignored).c_str(), standIn);
  };
  addFolder(std::getenv("HOME"), "~");
  addFolder(std::getenv("TMPDIR"), "<tmp>");  // On a Mac, its name is derived from the user's.
  for (const char* variable : {"USER", "LOGNAME", "SUDO_USER"})
    add(std::getenv(variable), "<user>");

  if (std::array<char, 256> host{}; gethostname(host.data(), host.size() - 1) == 0) {
    add(host.data(), "<host>");
    add(StringRef(host.data()).split('.').first.str().c_str(), "<host>");
  }

  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(std::size_t{1} << 14);
  if (getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found) == 0 && found) {
    addFolder(entry.pw_dir, "~");
    add(entry.pw_name, "<user>");
    if (entry.pw_gecos) add(StringRef(entry.pw_gecos).split(',').first.str().c_str(), "<user>");
  }
  std::ranges::stable_sort(secrets_, std::greater{},
                           [](const Secret& secret) { return secret.text.size(); });
}

std::string Anonymizer::operator()(const std::string& text) const {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const auto secret = std::ranges::find_if(
        secrets_, [&](const Secret& candidate) { return isSecretAt(text, at, candidate.text); });
    if (secret != secrets_.end()) {
      result += secret->standIn;
      at += secret->text.size();
      continue;
    }
    result += text[at++];
    if (result.ends_with("/Users/") || result.ends_with("/home/")) {
      result += "<user>";
      at = std::min(text.find_first_of("/\"',;:)}\n", at), text.size());
    }
  }
  return result;
}

std::string Anonymizer::published(std::string text) const {
  for (const std::string& path : paths_) {
    for (const std::string& spelling : {path, urlEncoded(path)}) {
      for (std::size_t at = 0; (at = text.find(spelling, at)) != std::string::npos; ++at) {
        text.replace(at, spelling.size(), "<path>");
      }
    }
  }
  text = (*this)(text);
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    if (!startsPath(text, at)) {
      result += text[at++];
      continue;
    }
    result += "<path>";
    const std::size_t scheme = std::string_view(text).substr(at).starts_with("file:") ? 5 : 0;
    at = std::min(text.find_first_of(pathEnds, at + scheme), text.size());
  }
  return result;
}

}  // namespace milane::probing
