// The parts of milane._native.
#pragma once

#include "casts.h"

namespace milane::python {

/// A Model, and what `compile` found as it made it.
struct ReportedModel : Model {
  std::vector<Accuracy> accuracy{};
  std::string report{};
  /// The same model on the other devices that runs have asked for. The GIL guards it.
  mutable std::map<Device, Model> elsewhere{};
};

void bindPrograms(nb::module_& module);
void bindGraphs(nb::module_& module);
void bindLayers(nb::module_& module);
void bindModels(nb::module_& module);
void bindLanguage(nb::module_& module);
void bindTraining(nb::module_& module);

/// Anything that an op takes. None leaves it out.
Argument argumentFrom(nb::handle given);

}  // namespace milane::python
