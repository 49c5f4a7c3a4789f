#include "runtime/ane/libraries.h"

#include <cstdlib>
#include <string_view>
#include <vector>

#include <dlfcn.h>
#include <sys/utsname.h>

#include "runtime/ane/errors.h"

namespace milane::ane {
namespace {

constexpr const char* publicLibraries[] = {
    "/usr/lib/libobjc.A.dylib",
    "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation",
    "/System/Library/Frameworks/Foundation.framework/Foundation",
    "/System/Library/Frameworks/IOSurface.framework/IOSurface",
};

void* openLibrary(const char* path, std::string_view role) {
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (handle) return handle;
  const char* cause = dlerror();
  failNoDevice(fmt::format("{} cannot be opened: {}", role, cause ? cause : path));
}

Symbols openLibrariesWith(const std::vector<std::string>& frameworks) {
  std::vector<void*> handles;
  if (const auto standIn = standInLibrary()) {
    handles.push_back(openLibrary(standIn->c_str(), "the library in MILANE_ANE_LIBRARY"));
  } else if (isMac()) {
    for (const char* path : publicLibraries) {
      handles.push_back(openLibrary(path, "one of Apple's frameworks"));
    }
    for (const std::string& path : frameworks) {
      handles.push_back(openLibrary(path.c_str(), "one of Apple's frameworks"));
    }
  } else {
    failNoDevice("this machine is not a Mac");
  }
  return [handles](const char* name) -> void* {
    for (void* handle : handles) {
      if (void* address = dlsym(handle, name)) return address;
    }
    return nullptr;
  };
}

}  // namespace

bool isMac() {
  utsname system{};
  return uname(&system) == 0 && std::string_view(system.sysname) == "Darwin";
}

std::optional<std::string> standInLibrary() {
  const char* path = std::getenv("MILANE_ANE_LIBRARY");
  if (!path || !*path) return std::nullopt;
  return path;
}

Symbols openLibraries(std::string_view privateFramework) {
  return openLibrariesWith(
      {fmt::format("/System/Library/PrivateFrameworks/{0}.framework/{0}", privateFramework)});
}

Symbols openCoreMlLibraries() {
  return openLibrariesWith({"/System/Library/Frameworks/CoreVideo.framework/CoreVideo",
                            "/System/Library/Frameworks/CoreML.framework/CoreML"});
}

void* requireSymbol(const Symbols& symbols, const char* name) {
  if (void* address = symbols(name)) return address;
  failNoDevice(fmt::format("there is no function {} in {}", name,
                           standInLibrary().value_or("Apple's frameworks")));
}

}  // namespace milane::ane
