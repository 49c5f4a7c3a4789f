#include "runtime/ane/route_choice.h"

#include <mutex>

#include <fmt/ranges.h>

#include "milane/read.h"
#include "milane/write.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/loaded_program.h"
#include "runtime/ane/machine.h"
#include "runtime/ane/program_cache.h"
#include "runtime/ane/route_model.h"

namespace milane {
namespace ane {
namespace {

// The known-answer program is a 1x1 convolution with its weights in a file, of a size that needs no
// padding: what every project that drives the ANE has run. All its sums are exact in fp16.
constexpr int channels = 64;
constexpr int width = 64;

/// From -2 to 2, with no short period, so that no two rows or columns of the answer are alike.
int scattered(int n) { return n * n % 8209 % 5 - 2; }
int weightAt(int output, int input) { return scattered(100 + output * channels + input); }
int inputAt(int channel, int column) { return scattered(5000 + column * 67 + channel * 3); }

Program knownAnswerProgram() {
  std::vector<std::string> rows;
  for (int output = 0; output < channels; ++output) {
    std::vector<std::string> row;
    row.reserve(channels);
    for (int input = 0; input < channels; ++input) {
      row.push_back(fmt::format("[[{}]]", weightAt(output, input)));
    }
    rows.push_back(fmt::format("[{}]", fmt::join(row, ", ")));
  }
  return parse(fmt::format(R"(program(1.3)
[buildInfo = dict<string, string>({{{{"milane-probe", "1"}}}})]
{{
  func main<ios18>(tensor<fp16, [1, {0}, 1, {1}]> x) {{
    string pad_type = const()[name = string("pad_type"), val = string("valid")];
    tensor<int32, [2]> strides = const()[name = string("strides"), val = tensor<int32, [2]>([1, 1])];
    tensor<int32, [4]> pad = const()[name = string("pad"), val = tensor<int32, [4]>([0, 0, 0, 0])];
    tensor<int32, [2]> dilations = const()[name = string("dilations"),
                                           val = tensor<int32, [2]>([1, 1])];
    int32 groups = const()[name = string("groups"), val = int32(1)];
    tensor<fp16, [{0}, {0}, 1, 1]> w = const()[name = string("w"),
                                               val = tensor<fp16, [{0}, {0}, 1, 1]>([{2}])];
    tensor<fp16, [1, {0}, 1, {1}]> y = conv(dilations = dilations, groups = groups, pad = pad,
        pad_type = pad_type, strides = strides, weight = w, x = x)[name = string("y")];
  }} -> (y);
}})",
                           channels, width, fmt::join(rows, ", ")));
}

/// Some failures return success and wrong numbers. Throws Error.
void requireKnownAnswer(Route route) {
  requireInterface(Frameworks(), route);
  const TemporaryFolder scratch(stagingFolder());
  const std::filesystem::path folder = scratch.path() / "known-answer";
  save(knownAnswerProgram(), folder);

  std::vector<float> x(channels * width);
  std::vector<float> y(channels * width);
  for (int channel = 0; channel < channels; ++channel) {
    for (int column = 0; column < width; ++column) {
      int sum = 0;
      for (int i = 0; i < channels; ++i) sum += weightAt(channel, i) * inputAt(i, column);
      x[channel * width + column] = static_cast<float>(inputAt(channel, column));
      y[channel * width + column] = static_cast<float>(sum);
    }
  }
  const Shape shape{1, channels, 1, width};
  const LoadedProgram program(folder, {{"x", fp16, shape}}, {{"y", fp16, shape}}, route);
  const auto found = program.run({{"x", Tensor(shape, x)}}).at("y").to(fp32).values<float>();
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (found[i] == y[i]) continue;
    failDevice({}, "a small convolution ran, but gave {} for element {}, which should be {}",
               found[i], i, y[i]);
  }
}

/// The message of the Error that `action` throws, with its notes.
std::optional<std::string> reasonOf(llvm::function_ref<void()> action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    const Diagnostic& problem = error.diagnostics().front();
    std::string reason = problem.message;
    for (const Note& note : problem.notes) reason += fmt::format(" ({})", note.message);
    return reason;
  }
}

/// The first route that passes `check`. Otherwise throws DeviceError, with each route's reason.
Route firstRoute(llvm::function_ref<void(Route)> check) {
  std::vector<std::string> reasons;
  for (const Route route : allRoutes) {
    const std::optional<std::string> reason = reasonOf([&] { check(route); });
    if (!reason) return route;
    reasons.push_back(fmt::format("{}: {}", toString(route), *reason));
  }
  Diagnostic error = makeError({}, Code::noDevice, "no route to the Neural Engine works. {}",
                               fmt::join(reasons, ". "));
  error.fix = "use --device cpu, or name a route with --route to skip this test";
  throw DeviceError({std::move(error)});
}

struct Choice {
  std::mutex mutex;
  std::optional<Route> route;
  /// What it was made for.
  std::optional<std::string> library;
};

Choice& choice() {
  static Choice& made = *new Choice;
  return made;
}

}  // namespace

void forgetChosenRoute() {
  const std::lock_guard lock(choice().mutex);
  choice().route.reset();
}

}  // namespace ane

std::string_view toString(Route route) {
  constexpr std::string_view names[] = {"auto", "client", "in-memory", "coreml"};
  return names[static_cast<int>(route)];
}

std::optional<std::string> whyNoAne() {
  return ane::reasonOf([] {
    const ane::Frameworks frameworks;
    ane::firstRoute([&](Route route) { ane::requireInterface(frameworks, route); });
  });
}

std::optional<std::string> tools::whyNoRoute(Route route) {
  return ane::reasonOf([&] {
    if (route != Route::automatic) return ane::requireKnownAnswer(route);
    const ane::Frameworks deviceExists;
    ane::firstRoute(ane::requireKnownAnswer);
  });
}

// A failure is not remembered, since its cause may pass.
Route tools::chosenRoute() {
  ane::Choice& choice = ane::choice();
  const std::lock_guard lock(choice.mutex);
  if (!choice.route || choice.library != ane::standInLibrary()) {
    const ane::Frameworks deviceExists;
    choice.route = ane::firstRoute(ane::requireKnownAnswer);
    choice.library = ane::standInLibrary();
  }
  return *choice.route;
}

}  // namespace milane
