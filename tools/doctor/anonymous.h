// Taking the user out of text that is to be published.
#pragma once

#include <string>
#include <vector>

namespace milane::probing {

/// Knows the user from the environment and the password database, as they are when it is made.
class Anonymizer {
 public:
  Anonymizer();

  /// The home folder becomes `~`, the temporary folder `<tmp>`, and the user's names `<user>`, as
  /// does any folder in /Users or /home. Case is ignored, and paths may be spelt as in a URL.
  std::string operator()(const std::string& text) const;

 private:
  struct Secret {
    std::string text, standIn;
  };
  /// Longest first, so that a path goes before a name inside it.
  std::vector<Secret> secrets_;
};

}  // namespace milane::probing
