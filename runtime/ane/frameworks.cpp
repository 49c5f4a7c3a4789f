#include "runtime/ane/frameworks.h"

#include "runtime/ane/errors.h"

namespace milane::ane {
namespace {

Class requireDevice(const Runtime& runtime) {
  const AutoreleasePool pool(runtime);
  // The encoding is not checked: BOOL has another on Intel Macs, which must get this far.
  Class deviceInfo(runtime, "_ANEDeviceInfo", Class::unchecked);
  if (ClassMethod<bool()>(deviceInfo, "hasANE")()) return deviceInfo;
  const bool isVirtual = ClassMethod<bool()>(deviceInfo, "isVirtualMachine")();
  throw NoHardware({makeError(
      {}, Code::noDevice, "{}",
      isVirtual ? "macOS is running in a virtual machine" : "macOS reports no Neural Engine")});
}

}  // namespace

Frameworks::Frameworks(Symbols symbols)
    : runtime(std::move(symbols)), deviceInfo(requireDevice(runtime)) {}

std::optional<std::string> Frameworks::architecture() const {
  const AutoreleasePool pool(runtime);
  try {
    return foundation.text(ClassMethod<Id()>(deviceInfo, "aneArchitectureType")());
  } catch (const DeviceError&) {
    return std::nullopt;
  }
}

}  // namespace milane::ane
