#include "harness/random_program.h"

#include <cmath>

#include <fmt/ranges.h>

#include "harness/random/recipes.h"
#include "ir/clone.h"
#include "ir/eval/interpreter.h"
#include "ir/eval/known_values.h"
#include "ir/names.h"
#include "ir/verify/verifier.h"
#include "milane/write.h"

namespace milane::test {
namespace {

using namespace ir;
using namespace random;

/// fp32 rounds 8,192 times as finely as fp16. The rest is room for the error inside a kernel, which
/// vanishes in a rounding to fp16 but not in one to fp32.
constexpr double fp32Share = 1.0 / 512;

/// Each as many times as its weight.
std::vector<Recipe> allRecipes() {
  std::vector<Recipe> recipes;
  for (const auto family : {movementRecipes(), arithmeticRecipes(), layerRecipes(), idiomRecipes(),
                            loopRecipes(), extremeRecipes()}) {
    for (const Recipe& recipe : family) recipes.insert(recipes.end(), recipe.weight, recipe);
  }
  return recipes;
}

void grow(Draft& draft) {
  static const std::vector<Recipe> recipes = allRecipes();
  // Favourites make the runs of like ops that patterns look for, which an even draw seldom does.
  const Recipe favourites[] = {draft.pick(recipes), draft.pick(recipes), draft.pick(recipes)};
  const int64_t wanted = draft.between(5, Draft::mostOps);
  while (draft.opCount() < wanted) {
    draft.attempt(draft.chance(35) ? favourites[draft.below(3)].build : draft.pick(recipes).build);
  }
}

std::string textOf(const Tensor& tensor) {
  return fmt::format("{}({:.6g})", ir::Type::of(tensor), fmt::join(tensor.values<double>(), ", "));
}

void noteTolerances(const Function& function, const Conditioning& conditioning, RandomRun& run) {
  for (const Operand& output : function.body.outputs()) {
    run.tolerances[output.param] = conditioning.finalTolerance(*output.value());
  }
  for (const Value& input : function.body.params()) {
    if (!input.type.isTensor()) run.tolerances[input.name] = conditioning.finalTolerance(input);
  }
}

/// As many runs in a row as stay well conditioned. Each has the inputs of the last, scaled.
std::vector<RandomRun> statefulRuns(const Function& function, Tensors inputs, Dice& dice) {
  std::vector<RandomRun> runs;
  Conditioning conditioning(dice);
  while (runs.size() < 3) {
    for (const Value& input : function.body.params()) {
      if (inputs.contains(input.name)) conditioning.bind(input, inputs[input.name]);
    }
    const auto isSound = [&](const Operand& output) {
      return conditioning.isSound(*output.value());
    };
    // A state can grow from run to run, until no fp16 program could hold it.
    const auto runsWell = [&](const Operation& op) {
      return conditioning.run(op) && (runs.empty() || !op.is(Op::write_state) ||
                                      conditioning.peak(*op.operand("data")) < 2048);
    };
    if (!llvm::all_of(function.body, runsWell) || !llvm::all_of(function.body.outputs(), isSound)) {
      break;
    }
    noteTolerances(function, conditioning, runs.emplace_back(RandomRun{inputs}));
    for (const Value& input : function.body.params()) {
      if (!input.type.isTensor()) {
        inputs.erase(input.name);
      } else if (isFloat(input.dtype())) {
        Tensor& tensor = inputs[input.name];
        std::vector<double> values = tensor.values<double>();
        for (double& value : values) value *= dice.uniform(0.7, 1);
        tensor = Tensor(tensor.shape(), values).to(tensor.dtype());
      }
    }
  }
  return runs;
}

void inferAgain(Block& block) {
  for (Operation& op : block) {
    for (Block& nested : op.blocks()) {
      for (auto&& [param, start] : llvm::zip(nested.params(), op.operandList("loop_vars"))) {
        param.type = start->type;
      }
      inferAgain(nested);
    }
    if (op.is(Op::const_)) continue;
    const Types types = StaticCall(op).infer();
    for (auto&& [result, type] : llvm::zip(op.results(), types)) result.type = type;
  }
}

/// Hides some sizes of the inputs, if the function is still valid without them.
InputShapes makeFlexible(std::unique_ptr<Module>& module, Dice& dice) try {
  std::unique_ptr<Module> copy = clone(*module);
  InputShapes shapes;
  for (Value& input : copy->function().body.params()) {
    if (input.rank() == 0 || !input.type.isTensor() || dice.chance(40)) continue;
    shapes[input.name] = input.shape();
    input.type.shape[dice.below(input.rank())] = unknownSize;
  }
  inferAgain(copy->function().body);
  verify(*copy);
  module = std::move(copy);
  return shapes;
} catch (const Error&) {
  return {};
} catch (const NotKnown&) {
  return {};
}

RandomFunction addFunction(Module& whole, const std::string& name, Opset opset, Dice& dice) {
  auto module = std::make_unique<Module>();
  Function& function = module->addFunction(name, opset);
  Draft draft(function, Dice(dice.bits()));
  grow(draft);
  int count = 0;
  for (Value* value : draft.chooseOutputs())
    function.body.addOutput(fmt::format("out{}", count++), value);
  RandomFunction made{
      name, {{draft.inputs()}}, {}, draft.isAllFp32() ? fp32Share : 1, draft.needsMeasuring};
  const auto isState = [](const Value& input) { return !input.type.isTensor(); };
  if (llvm::any_of(function.body.params(), isState)) {
    made.runs = statefulRuns(function, draft.inputs(), dice);
    if (made.runs.empty()) return addFunction(whole, name, opset, dice);
  } else {
    noteTolerances(function, draft.conditioning(), made.runs.front());
  }
  settleNames(function);
  const Interpreter interpreter(function);
  Tensors states;
  for (RandomRun& run : made.runs) {
    states.insert(run.inputs.begin(), run.inputs.end());
    states = run.outputs = interpreter.run(states);
    std::erase_if(states, [](const auto& each) { return each.first.starts_with("out"); });
  }
  if (dice.chance(20)) made.shapes = makeFlexible(module, dice);
  whole.functions.push_back(std::move(module->functions.front()));
  return made;
}

}  // namespace

RandomProgram randomProgram(std::uint64_t seed) {
  using enum Opset;
  Dice dice(seed);
  const Opset opset = dice.pick({ios15, ios16, ios17, ios17, ios18, ios18, ios18});
  const auto module = std::make_shared<Module>();
  module->version = opset < ios18 ? Version::v1_0 : Version::v1_3;
  RandomProgram made{Program(module), {addFunction(*module, "main", opset, dice)}};
  if (dice.chance(5)) made.functions.push_back(addFunction(*module, "another", opset, dice));
  verify(*module);
  return made;
}

std::optional<std::string> RandomRun::faultIn(const Tensors& actual, double share,
                                              double slack) const {
  if (actual.size() != outputs.size()) {
    return fmt::format("{} outputs, not {}", actual.size(), outputs.size());
  }
  for (const auto& [name, expected] : outputs) {
    if (!actual.contains(name)) return "no output " + name;
    const Tensor& given = actual.at(name);
    const double tolerance = isFloat(expected.dtype()) ? tolerances.at(name) * share + slack : 0;
    const double error =
        Type::of(given) == Type::of(expected) ? distance(given, expected) : INFINITY;
    if (error <= tolerance) continue;
    return fmt::format("{} is off by {:.3g}, where {:.3g} is allowed\ngot {}\nnot {}", name, error,
                       tolerance, textOf(given), textOf(expected));
  }
  return std::nullopt;
}

std::string RandomProgram::describe() const {
  std::string text = toMil(program);
  for (const RandomFunction& function : functions) {
    for (const RandomRun& run : function.runs) {
      for (const auto& [name, tensor] : run.inputs)
        text += fmt::format("\n// {}: {} = {}", function.name, name, textOf(tensor));
    }
  }
  return text;
}

}  // namespace milane::test
