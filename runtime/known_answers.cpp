#include "runtime/known_answers.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>

#include "milane/read.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/host.h"
#include "runtime/plan_loader.h"

namespace milane::runtime {
namespace {

// Every program has a 1x1 convolution with its weights in a file, of a size that needs no padding:
// what every project that drives the ANE has run. All its sums are exact in fp16.
constexpr int channels = 64;
constexpr int width = 64;

/// From -2 to 2, with no short period, so that no two rows or columns of the answer are alike.
int scattered(int n) { return n * n % 8209 % 5 - 2; }
int weightAt(int output, int input) { return scattered(100 + output * channels + input); }
int inputAt(int channel, int column) { return scattered(5000 + column * 67 + channel * 3); }

int productAt(int channel, int column) {
  int sum = 0;
  for (int i = 0; i < channels; ++i) sum += weightAt(channel, i) * inputAt(i, column);
  return sum;
}

using Picture = llvm::function_ref<int(int channel, int column)>;

std::vector<float> elementsOf(Picture picture) {
  std::vector<float> elements(std::size_t{channels} * width);
  for (int i = 0; i < std::ssize(elements); ++i)
    elements[i] = static_cast<float>(picture(i / width, i % width));
  return elements;
}

/// One ANE step, in which `statements` make `y` of the product `c`. In them and in `inputs`, `@`
/// stands for the type of `c`.
Plan knownPlan(std::string_view inputs, std::string_view statements) {
  std::vector<std::string> rows;
  for (int output = 0; output < channels; ++output) {
    std::vector<std::string> row;
    row.reserve(channels);
    for (int input = 0; input < channels; ++input) {
      row.push_back(fmt::format("[[{}]]", weightAt(output, input)));
    }
    rows.push_back(fmt::format("[{}]", fmt::join(row, ", ")));
  }
  const std::string text = fmt::format(R"(program(1.3)
[buildInfo = dict<string, string>({{{{"milane-probe", "1"}}}})]
{{
  func main<ios18>({2}@ x) {{
    string pad_type = const()[name = string("pad_type"), val = string("valid")];
    tensor<int32, [2]> strides = const()[name = string("strides"), val = tensor<int32, [2]>([1, 1])];
    tensor<int32, [4]> pad = const()[name = string("pad"), val = tensor<int32, [4]>([0, 0, 0, 0])];
    tensor<int32, [2]> dilations = const()[name = string("dilations"),
                                           val = tensor<int32, [2]>([1, 1])];
    int32 groups = const()[name = string("groups"), val = int32(1)];
    tensor<fp16, [{0}, {0}, 1, 1]> w = const()[name = string("w"),
                                               val = tensor<fp16, [{0}, {0}, 1, 1]>([{1}])];
    @ {4} = conv(dilations = dilations, groups = groups, pad = pad,
        pad_type = pad_type, strides = strides, weight = w, x = x)[name = string("{4}")];
    {3}
  }} -> (y);
}})",
                                       channels, fmt::join(rows, ", "), inputs, statements,
                                       statements.empty() ? "y" : "c");
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(text).split(parts, '@');
  const Program program =
      parse(llvm::join(parts, fmt::format("tensor<fp16, [1, {}, 1, {}]>", channels, width)));
  Plan plan = Plan::withInterfaceOf(program.module().function());
  plan.steps.push_back({Device::ane, program});
  plan.target = ane::chipFor();
  return plan;
}

/// Runs `frame` once more, on the one input that all these programs have and on `others`.
void requireAnswer(Frame& frame, Picture expected, Tensors others = {}) {
  others["x"] = Tensor({1, channels, 1, width}, elementsOf(inputAt));
  frame.setInputs(others, Frame::AbsentStates::stay);
  frame.run({});
  const std::vector<float> found = frame.outputs().at("y").values<float>();
  const std::vector<float> wanted = elementsOf(expected);
  const auto [wrong, right] = std::ranges::mismatch(found, wanted);
  if (wrong == found.end()) return;
  ane::failDevice({}, "a small convolution ran, but gave {} for element {}, which should be {}",
                  *wrong, wrong - found.begin(), *right);
}

void checkProcedures(Route route) {
  const Plan plans[] = {knownPlan("", ""), knownPlan("", "@ y = add(x = c, y = c);")};
  int factor = 0;
  for (const auto& loaded : loadAsProcedures(plans, route, {.procedures = true})) {
    Frame frame(loaded->running, loaded->runners);
    ++factor;
    requireAnswer(frame, [&](int c, int w) { return factor * productAt(c, w); });
  }
}

/// The old value is used after the write, as it may be in any model.
void checkStates(Route route) {
  const Plan plan = knownPlan("state<@> s, ", R"(@ old = read_state(input = s);
    @ sum = add(x = old, y = c);
    write_state(data = sum, input = s);
    @ y = add(x = old, y = sum);)");
  const LoadedPlans loaded = loadAsProcedures({&plan, 1}, route, {.states = true});
  Frame frame(plan, loaded[0]->runners);
  for (const int factor : {1, 3, 5})
    requireAnswer(frame, [&](int c, int w) { return factor * productAt(c, w); });
}

/// Copies one column of the product to another.
void checkPositions(Route route) {
  const std::string none = "tensor<bool, [4]>([false, false, false, false])";
  const auto join = [](std::string_view first, std::string_view last) {
    return fmt::format(
        "concat(axis = int32(0), interleave = bool(false), values = (tensor<int32, [3]>({}), {}))",
        first, last);
  };
  const Plan plan =
      knownPlan("tensor<int32, [1]> from, tensor<int32, [1]> to, ",
                fmt::format(R"(tensor<int32, [4]> start = {0};
    tensor<fp16, [1, {4}, 1, 1]> part = slice_by_size(begin = start,
        size = tensor<int32, [4]>([1, {4}, 1, 1]), x = c);
    tensor<int32, [1]> after = add(x = to, y = tensor<int32, [1]>([1]));
    tensor<int32, [4]> begin = {1};
    tensor<int32, [4]> end = {2};
    @ y = slice_update(begin = begin, begin_mask = {3}, end = end, end_mask = {3},
        squeeze_mask = {3}, stride = tensor<int32, [4]>([1, 1, 1, 1]), update = part, x = c);)",
                            join("[0, 0, 0]", "from"), join("[0, 0, 0]", "to"),
                            join(fmt::format("[1, {}, 1]", channels), "after"), none, channels));
  const LoadedPlans loaded = loadAsProcedures({&plan, 1}, route, {.positions = true});
  Frame frame(plan, loaded[0]->runners);
  for (const int from : {5, 62}) {
    const int to = width - 1 - from;
    requireAnswer(frame, [&](int c, int w) { return productAt(c, w == to ? from : w); },
                  {{"from", Tensor({1}, std::vector{from})}, {"to", Tensor({1}, std::vector{to})}});
  }
}

}  // namespace

void requireKnownAnswer(Route route) {
  const Plan plan = knownPlan("", "");
  const LoadedPlans loaded = loadAsProcedures({&plan, 1}, route, {});
  Frame frame(plan, loaded[0]->runners);
  requireAnswer(frame, productAt);
}

void requireKnownAnswer(Route route, bool Forms::* form) {
  if (form == &Forms::procedures) return checkProcedures(route);
  form == &Forms::states ? checkStates(route) : checkPositions(route);
}

}  // namespace milane::runtime
