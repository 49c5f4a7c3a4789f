// The keyword arguments that options.py describes.
#pragma once

#include "arrays.h"
#include "milane/optimize.h"
#include "tools/progress.h"

namespace milane::python {

/// Each reader takes the keywords that it knows. None stands for the default.
class Keywords {
 public:
  explicit Keywords(nb::dict given) : given_(std::move(given)) {}

  PassOptions passOptions();
  ModelOptions modelOptions();
  CompileOptions compileOptions();
  CompressOptions compressOptions();
  /// The keyword `weights` of `compile`. The report goes to `report`.
  std::optional<CompressOptions> weightOptions(std::string& report);
  /// Raises TypeError if a keyword was not taken.
  void finish() const;

  /// What the options show their progress on.
  tools::Progress progress;

 private:
  template <class T>
  bool take(const char* name, T& into);
  template <class Enum>
  void takeWord(const char* name, Enum last, Enum& into);
  /// Those that CompileOptions and CompressOptions have in common.
  template <class Options>
  void takeMeasuring(Options& options);
  bool takeForms(CompressOptions& options);

  nb::dict given_;
  std::vector<std::string_view> known_;
};

std::optional<Chip> chipFrom(const std::optional<std::string>& name);
/// Of `Device`, `Route` or `WeightForm`. Throws Error.
template <class Enum>
Enum memberNamed(std::string_view word, Enum last);

}  // namespace milane::python
