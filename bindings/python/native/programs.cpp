// Programs: reading, writing, checking and simplifying.
#include "calls.h"
#include "ir/module.h"
#include "milane/package.h"
#include "milane/read.h"
#include "milane/write.h"
#include "module.h"
#include "options.h"
#include "tools/explain.h"
#include "tools/picture/picture.h"
#include "tools/ports.h"

namespace milane::python {
namespace {

void bindProgram(nb::module_& module) {
  nb::class_<Program>(module, "Program", "An immutable MIL program.")
      .def("inputs", tools::inputsOf, "function"_a = "")
      .def("outputs", tools::outputsOf, "function"_a = "")
      .def(
          "__str__", [](const Program& self) { return textFrom(toMil(self)); },
          nb::sig("def __str__(self) -> str"), "Its text, as Apple's tools print it.")
      .def(
          "save",
          [](const Program& self, const Path& folder) { patiently([&] { save(self, folder); }); },
          "folder"_a, "Writes model.mil and the weights, whole or not at all.")
      .def("save_mil", saveMil, "file"_a, "Writes only the text.")
      .def(
          "save_package",
          [](const Program& self, const Path& folder) {
            patiently([&] { savePackage(self, folder); });
          },
          "folder"_a, "Writes an .mlpackage.")
      .def(
          "to_dot",
          [](const Program& self, const std::optional<std::string>& target,
             const std::string& function, const std::string& around,
             int depth) { return tools::toDot(self, {chipFrom(target), function, around, depth}); },
          nb::kw_only(), "target"_a = nb::none(), "function"_a = "", "around"_a = "", "depth"_a = 3,
          "A picture in Graphviz's language: of it all, or of what is near the value `around`.")
      .def("_repr_svg_",
           [](nb::handle self) { return imported("milane.pictures", "svg_for_notebook")(self); });
  module.def("to_svg",
             [](const std::string& dot) { return patiently([&] { return tools::toSvg(dot); }); });
}

/// Keeps `files` alive for as long as `fresh`, which nobody else has yet, or anything made of it.
void keepWith(const Program& fresh, nb::object files) {
  const auto release = [](PyObject* held) {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    Py_DECREF(held);
  };
  const_cast<ir::Origin&>(fresh.module().origin).keeper.reset(files.release().ptr(), release);
}

void bindReading(nb::module_& module) {
  module.def("load", [](const Path& path, bool hasWeights, const InputShapes& shapes) {
    const Checks checks = hasWeights ? Checks::weights : Checks::types;
    return patiently(
        [&] { return load(path, {.checks = checks, .onWarning = warn, .shapes = shapes}); });
  });
  module.def(
      "parse",
      [](std::string_view text, const Path& path) {
        return patiently([&] { return parse(text, path, {.onWarning = warn}); });
      },
      "text"_a, "path"_a = "<text>", "Reads MIL text as if it were the file `path`.");
  module.def("keep_with", keepWith);
  module.def("is_compiled", tools::isCompiledFolder);
}

}  // namespace

void bindPrograms(nb::module_& module) {
  bindProgram(module);
  bindReading(module);
  module.def("check", [](const Program& program, const std::vector<std::string>& targets) {
    std::vector<Chip> chips(targets.size());
    std::ranges::transform(targets, chips.begin(), parseChip);
    return patiently([&] { return checkForAne(program, chips); });
  });
  module.def("optimize", [](const Program& program, const InputShapes& shapes, nb::kwargs given) {
    Keywords keywords(std::move(given));
    const PassOptions passes = keywords.passOptions();
    keywords.finish();
    return patiently([&] { return optimize(program, {shapes, passes, warn}); });
  });
  module.def("compress", [](const Program& program, nb::kwargs given) {
    Keywords keywords(std::move(given));
    const CompressOptions options = keywords.compressOptions();
    keywords.finish();
    return patiently([&] { return compress(program, options); });
  });
  module.def("statistics", [](const Program& program, std::string_view target,
                              const std::string& function, const InputShapes& shapes) {
    return patiently([&] { return statistics(program, {parseChip(target), function, shapes}); });
  });
  module.def("ranges", [](const Program& program, const AnyArrays& arrays, std::string_view target,
                          const std::string& function) {
    const Tensors inputs = tensorsFrom(arrays, Use::thisCall);
    return patiently([&] { return measureRanges(program, inputs, {parseChip(target), function}); });
  });
  module.def(
      "explain",
      [](std::string_view code) {
        const tools::Explanation entry = tools::explain(code);
        if (entry.evidence.empty()) return entry.meaning;
        return entry.meaning + "\n" + entry.evidence + "\n" + entry.cure + ".";
      },
      "code"_a, "What the code of a diagnostic means.");
  module.def(
      "list_passes",
      [] {
        std::map<std::string_view, std::vector<std::string_view>> all;
        for (const PassInfo& pass : listPasses()) all[pass.name] = pass.patterns;
        return all;
      },
      "The patterns of each pass.");
}

}  // namespace milane::python
