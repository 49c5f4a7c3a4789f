#include "module.h"

#include "arrays.h"
#include "calls.h"

NB_MODULE(_native, module) {
  using namespace milane::python;
  // A model that a script keeps to its end is no leak.
  nb::set_leak_warnings(false);
  installHooks();
  module.attr("version") = MILANE_VERSION;
  bindArrays(module);
  bindPrograms(module);
  bindGraphs(module);
  bindLayers(module);
  bindModels(module);
  bindLanguage(module);
  bindTraining(module);
}
