#include "harness/random_program.h"

#include <cmath>

#include <fmt/ranges.h>

#include "harness/random/recipes.h"
#include "ir/eval/interpreter.h"
#include "ir/names.h"
#include "ir/verify/verifier.h"
#include "milane/write.h"

namespace milane::test {
namespace {

using namespace random;

/// fp32 rounds 8,192 times as finely as fp16. The rest is room for the error inside a kernel, which
/// vanishes in a rounding to fp16 but not in one to fp32.
constexpr double fp32Share = 1.0 / 512;

/// Each as many times as its weight.
std::vector<Recipe> allRecipes() {
  std::vector<Recipe> recipes;
  for (const auto family :
       {movementRecipes(), arithmeticRecipes(), layerRecipes(), idiomRecipes(), loopRecipes()}) {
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

}  // namespace

RandomProgram randomProgram(std::uint64_t seed) {
  using enum ir::Opset;
  Dice dice(seed);
  const ir::Opset opset = dice.pick({ios15, ios16, ios17, ios17, ios18, ios18, ios18});
  const auto module = std::make_shared<ir::Module>();
  module->version = opset < ios18 ? ir::Version::v1_0 : ir::Version::v1_3;
  ir::Function& function = module->addFunction("main", opset);

  RandomProgram made{Program(module)};
  Draft draft(function, dice);
  grow(draft);
  for (Value* value : draft.chooseOutputs()) {
    const std::string name = fmt::format("out{}", made.tolerances.size());
    function.body.addOutput(name, value);
    made.tolerances[name] = draft.conditioning().tolerance(*value);
  }
  made.inputs = draft.inputs();
  made.isAllFp32 = draft.isAllFp32();

  ir::settleNames(function);
  ir::verify(*module);
  made.outputs = ir::Interpreter(function).run(made.inputs);
  return made;
}

testing::AssertionResult RandomProgram::accepts(const Tensors& actual, DType precision) const {
  if (actual.size() != outputs.size()) {
    return testing::AssertionFailure() << actual.size() << " outputs, not " << outputs.size();
  }
  for (const auto& [name, expected] : outputs) {
    if (!actual.contains(name)) return testing::AssertionFailure() << "no output " << name;
    const Tensor& given = actual.at(name);
    const double tolerance = tolerances.at(name) * (precision == fp32 && isAllFp32 ? fp32Share : 1);
    const bool isAlike = ir::Type::of(given) == ir::Type::of(expected);
    const double error = isAlike ? distance(given, expected) : INFINITY;
    if (error <= tolerance) continue;
    return testing::AssertionFailure()
           << fmt::format("{} is off by {:.3g}, where {:.3g} is allowed\ngot {}\nnot {}", name,
                          error, tolerance, textOf(given), textOf(expected));
  }
  return testing::AssertionSuccess();
}

std::string RandomProgram::describe() const {
  std::string text = toMil(program);
  for (const auto& [name, tensor] : inputs)
    text += fmt::format("\n// {} = {}", name, textOf(tensor));
  return text;
}

}  // namespace milane::test
