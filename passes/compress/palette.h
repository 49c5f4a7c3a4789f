// k-means in one dimension, where the best answer can be found exactly.
#pragma once

#include <vector>

namespace milane::passes {

class PaletteFit {
 public:
  /// For `entries` entries, of values from `least` to `most`.
  PaletteFit(int entries, float least, float most);

  void add(float value, float importance) {
    Bin& bin = bins_[static_cast<std::size_t>((value - least_) * binsPerUnit_)];
    bin.mass += importance;
    bin.sum += static_cast<double>(importance) * value;
  }

  /// Ascending. It has the least squared error among those that part no bin.
  std::vector<float> palette() const;

 private:
  struct Bin {
    double mass = 0, sum = 0;
  };

  int entries_;
  float least_, binsPerUnit_;
  std::vector<Bin> bins_;
};

}  // namespace milane::passes
