#include "tools/doctor/doctor.h"

#include <thread>

#include "runtime/ane/host.h"
#include "runtime/ane/libraries.h"
#include "runtime/ane/machine.h"
#include "support/files/temporary_folder.h"
#include "tools/doctor/child.h"
#include "tools/doctor/report.h"
#include "tools/doctor/user_model.h"

namespace milane::tools {

Checkup doctor(const DoctorOptions& options) {
  using namespace std::chrono_literals;
  const probing::Machine machine{.system = osBuild(),
                                 .processor = ane::processorName(),
                                 .chip = ane::hostChip(),
                                 .isTestDouble = ane::standInLibrary().has_value()};
  const TemporaryFolder scratch;
  const probing::Setting setting{
      .route = options.route,
      .chip = options.target.value_or(machine.isTestDouble ? Chip::h16 : ane::chipFor()),
      .scratch = scratch.path(),
      .model = probing::checkedModel(options.model, options.onWarning)};

  const auto examine = [&](const probing::Examination& examination, const probing::Setting& now) {
    if (options.child.empty()) return examination.perform(now);
    const std::chrono::seconds limit = now.model.path.empty() ? 2min : 60min;
    return probing::examineInChild(options.child, examination.name, now,
                                   options.timeLimit.value_or(limit));
  };
  const auto pause = options.pause.value_or(machine.isTestDouble ? 0s : 15s);
  return probing::runCheckup(machine, setting, options.only,
                             {examine, [=] { std::this_thread::sleep_for(pause); }},
                             options.onText);
}

std::vector<std::string> doctorProbeNames() {
  std::vector<std::string> names;
  for (const probing::Group& group : probing::allGroups()) {
    names.push_back(group.name);
    for (const probing::Examination& each : group.examinations) names.push_back(each.name);
  }
  return names;
}

}  // namespace milane::tools
