// Gradients, optimisers and the Trainer.
#include <nanobind/stl/variant.h>

#include "calls.h"
#include "module.h"
#include "options.h"

namespace milane::python {
namespace {

void bindOptimizers(nb::module_& module) {
  const Sgd sgd;
  nb::class_<Sgd>(module, "Sgd", "As PyTorch's SGD.")
      .def(nb::init<double, double, double>(), "learning_rate"_a = sgd.learningRate, nb::kw_only(),
           "momentum"_a = sgd.momentum, "weight_decay"_a = sgd.weightDecay);
  const Adam adam;
  nb::class_<Adam>(module, "Adam", "As PyTorch's AdamW.")
      .def(nb::init<double, double, double, double, double>(),
           "learning_rate"_a = adam.learningRate, nb::kw_only(), "beta1"_a = adam.beta1,
           "beta2"_a = adam.beta2, "epsilon"_a = adam.epsilon, "weight_decay"_a = adam.weightDecay);
}

void bindTrainer(nb::module_& module) {
  const TrainOptions defaults;
  nb::class_<Trainer>(module, "Trainer", "Minimises a loss over the parameters of its graph.")
      .def(
          "__init__",
          [](Trainer* self, const Value& loss, const std::optional<Optimizer>& optimizer,
             std::optional<double> clipNorm, double lossScale, std::int64_t growthInterval,
             std::optional<std::uint64_t> seed, nb::kwargs given) {
            Keywords keywords(std::move(given));
            TrainOptions options{optimizer.value_or(Adam()), clipNorm, lossScale, growthInterval,
                                 keywords.compileOptions(),  seed};
            keywords.finish();
            // The Trainer may keep its options, and the line of progress ends here.
            options.compile.onProgress = {};
            keywords.progress.show("Compiling the forward and the backward pass");
            const Where where = callerLine();
            patiently([&] { new (self) Trainer(loss, options, where); });
          },
          "loss"_a, "optimizer"_a = nb::none(), nb::kw_only(), "clip_norm"_a = nb::none(),
          "initial_loss_scale"_a = defaults.initialLossScale,
          "growth_interval"_a = defaults.growthInterval, "seed"_a = nb::none(), "options"_a,
          "The optimiser is by default Adam. The other options are those of `compile`.")
      .def(
          "step",
          [](Trainer& self, const AnyArrays& arrays, std::optional<double> learningRate) {
            const Tensors batch = tensorsFrom(arrays, Use::later);
            return patiently([&] { return self.step(batch, learningRate); }, &self);
          },
          "batch"_a, "learning_rate"_a = nb::none())
      .def(
          "gradients",
          [](const Trainer& self, const AnyArrays& arrays) {
            const Tensors batch = tensorsFrom(arrays, Use::later);
            return arraysFrom(patiently([&] { return self.gradients(batch); }, &self));
          },
          "batch"_a, "What a step would compute, by parameter.")
      .def("weights",
           [](const Trainer& self) {
             return arraysFrom(patiently([&] { return self.weights(); }, &self));
           })
      .def_prop_ro("step_count", &Trainer::stepCount)
      .def_prop_ro("loss_scale", &Trainer::lossScale)
      .def_prop_ro("model",
                   [](const Trainer& self) {
                     return ReportedModel{patiently([&] { return self.model(); }, &self)};
                   })
      .def(
          "save",
          [](const Trainer& self, const Path& file) { patiently([&] { self.save(file); }, &self); },
          "file"_a, "Writes a checkpoint, whole or not at all.")
      .def(
          "restore",
          [](Trainer& self, const Path& file) { patiently([&] { self.restore(file); }, &self); },
          "file"_a, "Continues from a checkpoint.");
}

}  // namespace

void bindTraining(nb::module_& module) {
  bindOptimizers(module);
  bindTrainer(module);
  module.def(
      "grad",
      [](const Value& loss, const std::vector<Value>& parameters) {
        return grad(loss, parameters, callerLine());
      },
      "loss"_a, "parameters"_a, "Adds the ops for the gradient of `loss` with respect to each.");
  module.def(
      "cross_entropy",
      [](const Value& logits, const Value& labels) {
        return cross_entropy(logits, labels, callerLine());
      },
      "logits"_a, "labels"_a, "For each label, with the classes on the last axis. -100 gives 0.");
  module.def(
      "bake",
      [](const Graph& graph, const AnyArrays& weights) {
        return bake(graph, tensorsFrom(weights, Use::later), callerLine());
      },
      "graph"_a, "weights"_a, "The graph's function, with these weights for its parameters.");
}

}  // namespace milane::python
