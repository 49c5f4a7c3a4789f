// Fits the weights of one program, for any program that has them.
#pragma once

#include "milane/compress.h"
#include "passes/compress/weight_table.h"
#include "runtime/compile/samples.h"

namespace milane::runtime {

class Compressor {
 public:
  /// Throws Error.
  Compressor(const Program& program, const CompressOptions& options, bool areInputsMadeUp = false);

  void apply(ir::Function& function) { table_.apply(function); }
  Program applied(const Program& program);
  /// Gives `options.onReport` what was done, with the times of these two.
  void report(const Program& before, const Program& after, const CompressOptions& options) const;

 private:
  /// One function, with the inputs to fit on and those to measure on.
  struct Subject {
    std::unique_ptr<ir::Module> module;
    std::vector<Tensors> fitted{};
    std::optional<Samples> measured{};
  };

  void assignForms(const CompressOptions& options);
  void fit(std::vector<Subject>& subjects, const CompressOptions& options);
  std::vector<Accuracy> errorsOn(const std::vector<Subject>& subjects);

  passes::WeightTable table_;
  Compression report_;
};

}  // namespace milane::runtime
