#include "passes/cures/cures.h"

#include "ir/eval/interpreter.h"

namespace milane::passes {
namespace {

std::vector<const Value*> measuredValues(const Block& body) {
  std::vector<const Value*> values;
  for (const Value& input : body.params()) values.push_back(&input);
  for (const Operation& op : body) {
    if (op.is(Op::const_)) continue;
    for (const Value& result : op.results()) values.push_back(&result);
  }
  return values;
}

void measure(Patient& patient) {
  Treatment& treatment = patient.treatment;
  const std::vector<const Value*> values = measuredValues(patient.function.body);
  if (treatment.profile.size() == values.size()) {
    for (std::size_t i = 0; i < values.size(); ++i)
      patient.extents[values[i]] = treatment.profile[i];
    return;
  }
  const auto observe = [&](const Operation& op, const Data& results) {
    for (std::size_t i = 0; i < results.size() && !op.parent()->parent(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&results[i]);
      if (tensor) patient.extents[op.result(i)].include(extentOf(*tensor));
    }
  };
  const Interpreter interpreter(patient.function);
  treatment.profiledResults.clear();
  for (const Tensors& sample : treatment.samples) {
    for (const Value& input : patient.function.body.params()) {
      patient.extents[&input].include(extentOf(sample.at(input.name)));
    }
    WideArithmetic wide;
    treatment.profiledResults.push_back(interpreter.run(sample, wide, observe));
  }
  treatment.profile.clear();
  for (const Value* value : values) treatment.profile.push_back(patient.extents.lookup(value));
}

}  // namespace

void Patient::note(const Value& value, std::string what) const {
  const Operation* op = value.producer();
  const Location& place = op ? value.location.orElse(op->location) : value.location;
  treatment.cures.push_back({std::move(what), value.name, place.position()});
}

bool applyCures(Function& function, PassContext& context) {
  Treatment* treatment = context.treatment;
  if (!treatment || treatment->samples.empty()) return false;
  treatment->cures.clear();
  treatment->newWeightSteps.clear();
  Patient patient{function, *treatment, context.target};
  dropCommonOffsets(patient);
  measure(patient);
  rescale(patient);
  if (treatment->level >= Treatment::Level::precision) centreKeys(patient);
  refineActivations(patient);
  if (treatment->needsCure && treatment->cures.empty()) throw NoCure{};
  removeDeadCode(function);
  return true;
}

}  // namespace milane::passes
