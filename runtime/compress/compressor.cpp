#include "runtime/compress/compressor.h"

#include <llvm/Support/GlobPattern.h>

#include "ir/clone.h"
#include "milane/optimize.h"
#include "milane/statistics.h"
#include "passes/compress/calibration.h"
#include "passes/compress/choice.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "passes/precision/precision.h"
#include "passes/rewrite/rewriter.h"
#include "runtime/ane/host.h"
#include "runtime/compile/compilation.h"
#include "runtime/compile/trial.h"

namespace milane {
namespace runtime {
namespace {

using passes::Weight;

void show(const CompressOptions& options, const std::string& activity) {
  if (options.onProgress) options.onProgress(activity);
}

}  // namespace

Compressor::Compressor(const Program& program, const CompressOptions& options, bool areInputsMadeUp)
    : report_{ane::chipFor(options.target)} {
  CompileOptions sampling{.onWarning = ignoreWarning,
                          .inputs = options.inputs,
                          .tolerance = options.tolerance,
                          .areInputsMadeUp = areInputsMadeUp};
  Compilation compilation(program, sampling, Misses::fail);
  const auto shapes = passes::shapesToCompile(compilation.module(), options.shapes);
  std::vector<Subject> subjects;
  for (const auto& function : compilation.module().functions) {
    Subject& subject =
        subjects.emplace_back(Subject{ir::clone(compilation.module(), function.get())});
    table_.add(*subject.module->functions.front());
    subject.fitted = compilation.inputsOf(*function);
  }
  compilation.requireInputsUsed();
  assignForms(options);
  const bool isChoosing =
      llvm::any_of(table_.weights, [](const Weight& weight) { return weight.forms.size() > 1; });
  for (auto&& [subject, sets] : llvm::zip(subjects, shapes)) {
    if (options.measures) {
      show(options, "Running the source in fp32");
      constexpr std::int64_t mostKeptApart = 4;
      const std::int64_t count = std::ssize(subject.fitted);
      const std::int64_t apart =
          count < 2 ? 0 : std::clamp<std::int64_t>(count / 4, 1, mostKeptApart);
      CompileOptions own{.onWarning = options.onWarning, .areInputsMadeUp = areInputsMadeUp};
      own.inputs.assign(apart > 0 ? subject.fitted.end() - apart : subject.fitted.begin(),
                        subject.fitted.end());
      subject.fitted.resize(subject.fitted.size() - apart);
      // A fit flatters its own inputs, so a choice of forms must not be judged on them.
      if (count == 1 && isChoosing) subject.fitted.clear();
      report_.isMeasuredOnFittedInputs |= count == 1 && !isChoosing && !areInputsMadeUp;
      if (own.inputs.empty()) passes::fixInputShapes(*subject.module, sets.front());
      subject.measured = samplesFor(*subject.module, own, {});
    }
    if (areInputsMadeUp) subject.fitted.clear();
    for (Tensors& inputs : subject.fitted)
      inputs = completedInputs(subject.module->function(), inputs);
    if (isChoosing && !subject.measured) {
      fail(subject.module->function().location, Code::badOption,
           "the form 'auto' has to measure, and '{}' is not measured; name a form",
           subject.module->function().name);
    }
  }
  fit(subjects, options);
  int trials = 0;
  passes::chooseFits(table_.weights, options.tolerance, [&] {
    show(options, fmt::format("Choosing the forms, trial {}", ++trials));
    double worst = 0;
    for (const Accuracy& accuracy : errorsOn(subjects)) {
      for (const OutputError& output : accuracy.outputs) worst = std::max(worst, output.error);
    }
    return worst;
  });
  for (Weight& weight : table_.weights) {
    const passes::CodedWeight* chosen = weight.chosen();
    report_.weights.push_back({weight.name, chosen ? chosen->form : WeightForm::unchanged,
                               weight.tensor.size(), weight.bytesWith(weight.choice)});
    weight.fits = chosen ? std::vector{*chosen} : std::vector<passes::CodedWeight>();
    weight.choice = 0;
  }
  show(options, "Running the compressed model in fp32");
  report_.errors = errorsOn(subjects);
}

void Compressor::assignForms(const CompressOptions& options) {
  using enum WeightForm;
  const WeightForm eightBits = report_.target == Chip::h13 ? palette8 : int8;
  const auto assign = [&](Weight& weight, WeightForm form) {
    weight.forms =
        form == automatic ? std::vector{palette4, palette6, eightBits} : std::vector{form};
    std::erase(weight.forms, unchanged);
  };
  for (Weight& weight : table_.weights) {
    const bool isNarrow = options.form == palette4 || options.form == palette6;
    assign(weight, weight.isEmbedding && isNarrow ? eightBits : options.form);
  }
  for (const auto& [text, form] : options.overrides) {
    llvm::Expected<llvm::GlobPattern> pattern = llvm::GlobPattern::create(text);
    if (!pattern)
      fail({}, Code::badOption, "'{}' is no pattern: {}", text,
           llvm::toString(pattern.takeError()));
    bool isUsed = false;
    for (Weight& weight : table_.weights) {
      if (llvm::none_of(weight.aliases,
                        [&](const std::string& alias) { return pattern->match(alias); }))
        continue;
      assign(weight, form);
      isUsed = true;
    }
    if (isUsed) continue;
    Diagnostic error =
        makeError({}, Code::badOption, "no weight has the name or the op type '{}'", text);
    if (!table_.weights.empty())
      error.fix =
          fmt::format("the names are such as '{}'", table_.weights[table_.weights.size() / 2].name);
    fail(std::move(error));
  }
  for (const Weight& weight : table_.weights) {
    if (weight.forms.empty() || weight.opset >= ir::Opset::ios16) continue;
    fail({}, Code::badOption,
         "ios15 has no compressed weights; convert the model for iOS 16 or later");
  }
}

void Compressor::fit(std::vector<Subject>& subjects, const CompressOptions& options) {
  const auto count =
      llvm::count_if(table_.weights, [](const Weight& weight) { return !weight.forms.empty(); });
  int done = 0;
  const auto fitOne = [&](Weight& weight, const passes::Feedback* feedback) {
    show(options, fmt::format("Compressing weight {} of {}", ++done, count));
    for (const WeightForm form : weight.forms)
      weight.fits.push_back(passes::encode(weight.tensor, form, weight.opset, feedback));
  };
  for (Subject& subject : subjects) {
    if (!subject.fitted.empty())
      passes::calibrate(*subject.module->functions.front(), subject.fitted, table_, fitOne);
  }
  for (Weight& weight : table_.weights) {
    if (weight.fits.size() < weight.forms.size()) fitOne(weight, nullptr);
  }
}

std::vector<Accuracy> Compressor::errorsOn(const std::vector<Subject>& subjects) {
  std::vector<Accuracy> all;
  for (const Subject& subject : subjects) {
    if (!subject.measured) continue;
    const std::unique_ptr<ir::Module> module = ir::clone(*subject.module);
    ir::Function& function = module->function();
    table_.apply(function);
    const Samples& samples = *subject.measured;
    Accuracy& accuracy = all.emplace_back(Accuracy{
        function.name, {}, static_cast<int>(samples.inputs.size()), samples.areMadeUp, {}});
    for (auto&& [inputs, expected] : llvm::zip(samples.inputs, samples.expected)) {
      keepWorst(accuracy.outputs, errorsOf(expected, referenceOf(function, inputs)));
    }
  }
  return all;
}

Program Compressor::applied(const Program& program) {
  std::unique_ptr<ir::Module> module = passes::workingCopy(program);
  for (const auto& function : module->functions) {
    table_.apply(*function);
    passes::removeDeadCode(*function);
  }
  passes::finish(*module);
  return Program(std::move(module));
}

void Compressor::report(const Program& before, const Program& after,
                        const CompressOptions& options) const {
  if (!options.onReport) return;
  Compression report = report_;
  const auto shapes = passes::shapesToCompile(before.module(), options.shapes);
  for (auto&& [function, sets] : llvm::zip(before.module().functions, shapes)) {
    const auto estimate = [&](const Program& program) {
      std::unique_ptr<ir::Module> module =
          ir::clone(program.module(), &program.module().function(function->name));
      passes::fixInputShapes(*module, sets.front());
      return statistics(optimize(Program(std::move(module)), {.onWarning = ignoreWarning}),
                        {report.target})
          .estimate;
    };
    const std::optional<Estimate> slow = estimate(before), fast = estimate(after);
    if (slow && fast) report.times.push_back({function->name, slow->total(), fast->total()});
  }
  options.onReport(report);
}

}  // namespace runtime

Program compress(const Program& program, const CompressOptions& options) {
  // A scale can no longer go into a weight once that is compressed.
  const auto fused = [&](const ir::Function* only, const PassOptions& passes) {
    std::unique_ptr<ir::Module> module = passes::workingCopy(program, only);
    passes::pinByName(*module, options.keepFp32);
    return optimize(Program(std::move(module)), {.passes = passes, .onWarning = options.onWarning});
  };
  const ir::Module& source = program.module();
  const bool isJoined = source.joined && options.function.empty();
  const bool isOne = isJoined || !options.function.empty();
  const Program plain = fused(isOne ? &source.function(options.function) : nullptr, options.passes);
  runtime::Compressor compressor(plain, options);
  Program compressed = compressor.applied(plain);
  compressor.report(plain, compressed, options);
  if (!isJoined) return compressed;
  // A pipeline is fitted as it runs, and keeps its stages too, for a package.
  const PassOptions quiet{.only = options.passes.only,
                          .settings = options.passes.settings,
                          .disabledPatterns = options.passes.disabledPatterns};
  std::unique_ptr<ir::Module> stages =
      ir::clone(compressor.applied(fused(nullptr, quiet)).module());
  stages->joined = ir::clone(compressed.module());
  return Program(std::move(stages));
}

}  // namespace milane
