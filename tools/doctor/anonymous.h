// Taking the user out of text that is to be published.
#pragma once

#include <string>
#include <vector>

namespace milane::probing {

/// Knows the user from the environment and the password database, as they are when it is made.
class Anonymizer {
 public:
  /// `paths` are further ones to keep out of `published`, whatever characters they hold.
  explicit Anonymizer(std::vector<std::string> paths = {});

  /// The home folder becomes `~`, the temporary folder `<tmp>`, the machine's name `<host>`, and
  /// the user's names `<user>`, as does any folder in /Users or /home. Case is ignored, and paths
  /// may be spelt as in a URL.
  std::string operator()(const std::string& text) const;

  /// The same, and every path but those of macOS itself becomes `<path>`. A path may hold spaces,
  /// so the words after it go too, up to the next punctuation.
  std::string published(std::string text) const;

 private:
  struct Secret {
    std::string text, standIn;
  };
  /// Longest first, so that a path goes before a name inside it.
  std::vector<Secret> secrets_;
  std::vector<std::string> paths_;
};

}  // namespace milane::probing
