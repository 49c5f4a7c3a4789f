// Compiling and running.
#include "calls.h"
#include "milane/package.h"
#include "milane/session.h"
#include "models/preparation.h"
#include "module.h"
#include "options.h"
#include "runtime/model_impl.h"
#include "tools/accuracy_text.h"
#include "tools/cost.h"

namespace milane::python {
namespace {

/// What `compile` or `compileForPackage` does around its own work.
class Compilation {
 public:
  explicit Compilation(nb::kwargs given)
      : keywords_(std::move(given)),
        options_(keywords_.compileOptions()),
        compressing_(keywords_.weightOptions(report_)) {
    keywords_.finish();
    options_.onAccuracy = [this](const Accuracy& measured) { accuracy.push_back(measured); };
  }

  template <class Result>
  Result run(const Program& source, Checkpoint* checkpoint,
             Result (*work)(const Program&, const CompileOptions&)) {
    return patiently(
        [&] {
          const Program prepared = models::prepare(source, checkpoint, compressing_, options_);
          return work(prepared, options_);
        },
        checkpoint);
  }
  std::string report() const { return report_ + tools::accuracyText(accuracy); }

  std::vector<Accuracy> accuracy;

 private:
  std::string report_;
  Keywords keywords_;
  CompileOptions options_;
  std::optional<CompressOptions> compressing_;
};

/// The same model on each device that a run has asked for.
Model placedOn(const ReportedModel& model, const std::optional<std::string>& device) {
  if (!device) return model;
  const Device wanted = memberNamed(*device, Device::sim);
  if (wanted == model.device()) return model;
  if (const auto known = model.elsewhere.find(wanted); known != model.elsewhere.end())
    return known->second;
  const Model moved = patiently([&] { return runtime::ModelAccess::movedTo(model, wanted); });
  return model.elsewhere.emplace(wanted, moved).first->second;
}

void bindModel(nb::module_& module) {
  using Self = const ReportedModel&;
  nb::class_<Step>(module, "Step", "A part of a model that runs on one device.")
      .def_ro("device", &Step::device, "'cpu' or 'ane'.")
      .def_ro("program", &Step::program)
      .def_ro("causes", &Step::causes, "Why the Neural Engine cannot run a CPU step's ops.");
  nb::class_<ReportedModel>(module, "Model",
                            "A program that is ready to run. Several threads may run it at once.")
      .def(
          "run",
          [](Self self, const AnyArrays& arrays, const std::optional<std::string>& device) {
            const Model model = placedOn(self, device);
            const Tensors inputs = tensorsFrom(arrays, Use::thisCall);
            return arraysApartFrom(patiently([&] { return model.run(inputs, warn); }), inputs);
          },
          "inputs"_a, nb::kw_only(), "device"_a = nb::none(),
          "Returns every output, and the last value of each state, as read-only arrays.")
      .def(
          "on",
          [](Self self, const std::string& device) {
            return ReportedModel{placedOn(self, device), self.accuracy, self.report};
          },
          "device"_a, "The same model on 'cpu', 'sim', 'ane' or 'auto'.")
      .def(
          "select",
          [](Self self, std::string_view function, const InputShapes& shapes) {
            return ReportedModel{patiently([&] { return self.select(function, shapes); }),
                                 self.accuracy, self.report};
          },
          "function"_a, "shapes"_a = InputShapes(), "The same model, standing for that function.")
      .def(
          "save", [](Self self, const Path& folder) { patiently([&] { self.save(folder); }); },
          "folder"_a, "Writes a compiled folder, whole or not at all.")
      .def_prop_ro(
          "function", [](Self self) { return runtime::ModelAccess::functionOf(self); },
          "The one that it stands for.")
      .def_prop_ro("functions", [](Self self) { return self.functions(); })
      .def_prop_ro(
          "shapes", [](Self self) { return self.shapes(); }, "Each set that it was compiled for.")
      .def_prop_ro("metadata", [](Self self) { return self.metadata(); })
      .def_prop_ro("inputs", [](Self self) { return self.inputs(); })
      .def_prop_ro("outputs", [](Self self) { return self.outputs(); })
      .def_prop_ro("steps", [](Self self) { return self.steps(); })
      .def_prop_ro(
          "target", [](Self self) { return self.target(); }, "None if it was not compiled.")
      .def_prop_ro("device", [](Self self) { return self.device(); })
      .def_prop_ro("device_description", [](Self self) { return self.deviceDescription(); })
      .def_ro("accuracy", &ReportedModel::accuracy, "What `compile` measured, for each function.")
      .def_ro("report", &ReportedModel::report, "The same as text, with what was compressed.");
}

void bindSession(nb::module_& module) {
  using Events = std::vector<std::pair<std::uintptr_t, std::uint64_t>>;
  const auto eventsFrom = [](const Events& given) {
    std::vector<EventValue> events;
    for (const auto& [address, value] : given)
      events.push_back(
          {reinterpret_cast<void*>(address), value});  // NOLINT(performance-no-int-to-ptr)
    return events;
  };
  nb::class_<Session>(module, "Session",
                      "A series of runs, each of which starts from the states that the last left.")
      .def(
          "__init__",
          [](Session* self, const ReportedModel& model) {
            patiently([&] { new (self) Session(model); });
          },
          "model"_a)
      .def(
          "select",
          [](Session& self, std::string_view function, const InputShapes& shapes) {
            patiently([&] { self.select(function, shapes); }, &self);
          },
          "function"_a, "shapes"_a = InputShapes(), "Makes later calls use that function.")
      .def(
          "run",
          [](Session& self, const AnyArrays& arrays) {
            const Tensors inputs = tensorsFrom(arrays, Use::later);
            return arraysFrom(patiently([&] { return self.run(inputs, warn); }, &self));
          },
          "inputs"_a, "Returns the outputs. A state among the inputs is set first.")
      .def(
          "write",
          [](Session& self, std::string_view name, const AnyArray& array) {
            const Tensor value = tensorFrom(array, Use::later);
            patiently([&] { self.buffer(name).write(value); }, &self);
          },
          "name"_a, "array"_a, "Sets an input or a state.")
      .def(
          "read",
          [](Session& self, std::string_view name) {
            return arrayFrom(patiently([&] { return self.buffer(name).read(); }, &self));
          },
          "name"_a, "What an input, an output or a state holds.")
      .def(
          "surface",
          [](Session& self, std::string_view name) {
            return reinterpret_cast<std::uintptr_t>(
                patiently([&] { return self.buffer(name).surface(); }, &self));
          },
          "name"_a, "The address of a port's IOSurfaceRef; 0 if it is in ordinary memory.")
      .def(
          "run_in_place", [](Session& self) { patiently([&] { self.runInPlace(warn); }, &self); },
          "Runs on what the ports hold, which is at first zeros, and leaves the results to be "
          "read.")
      .def(
          "enqueue",
          [=](Session& self, const Events& waits, const Events& signals) {
            patiently([&] { self.enqueue({eventsFrom(waits), eventsFrom(signals)}); }, &self);
          },
          "waits"_a, "signals"_a,
          "Queues a run. Each entry is the address of an MTLSharedEvent, and a value.")
      .def(
          "finish", [](Session& self) { patiently([&] { self.finish(); }, &self); },
          "Waits for every queued run.");
}

}  // namespace

void bindModels(nb::module_& module) {
  bindModel(module);
  bindSession(module);
  module.def(
      "compile",
      [](const Program& source, Checkpoint* checkpoint, nb::kwargs given) {
        Compilation compilation(std::move(given));
        const auto model = compilation.run<Model>(source, checkpoint, compile);
        return ReportedModel{model, compilation.accuracy, compilation.report()};
      },
      "source"_a, "checkpoint"_a.none(), "options"_a);
  module.def(
      "compile_for_package",
      [](const Program& source, Checkpoint* checkpoint, nb::kwargs given) {
        Compilation compilation(std::move(given));
        const auto program = compilation.run<Program>(source, checkpoint, compileForPackage);
        return std::pair(program, compilation.accuracy);
      },
      "source"_a, "checkpoint"_a.none(), "options"_a);
  const auto opened = [](nb::kwargs given, llvm::function_ref<Model(const ModelOptions&)> open) {
    Keywords keywords(std::move(given));
    const ModelOptions options = keywords.modelOptions();
    keywords.finish();
    return ReportedModel{patiently([&] { return open(options); })};
  };
  module.def("open_program", [=](const Program& program, nb::kwargs given) {
    return opened(std::move(given),
                  [&](const ModelOptions& options) { return Model(program, options); });
  });
  module.def("open_path", [=](const Path& path, nb::kwargs given) {
    return opened(std::move(given),
                  [&](const ModelOptions& options) { return Model::open(path, options); });
  });
  module.def("compiled_ranges",
             [](const ReportedModel& model, const AnyArrays& arrays, std::string_view target) {
               const Tensors inputs = tensorsFrom(arrays, Use::thisCall);
               return patiently([&] { return measureRanges(model, inputs, parseChip(target)); });
             });
  module.def("compiled_statistics", [](const ReportedModel& model, std::string_view target) {
    return patiently([&] { return tools::costOf(model.steps(), parseChip(target)).total; });
  });
  module.def(
      "why_no_ane", [] { return patiently(whyNoAne); },
      "Why this machine has no Neural Engine that milane can use; None if it has one.");
}

}  // namespace milane::python
