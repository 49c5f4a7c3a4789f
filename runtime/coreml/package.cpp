#include "runtime/coreml/package.h"

#include <utility>

#include "ir/module.h"
#include "milane/read.h"
#include "runtime/coreml/package_impl.h"

namespace milane::coreml {
namespace {

/// Nothing if milane cannot read it, which does not mean that Core ML cannot.
std::optional<Program> outlineOf(const std::filesystem::path& folder) {
  try {
    return load(folder, {.checks = Checks::syntax, .onWarning = [](const Diagnostic&) {}});
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void requireInterface() { [[maybe_unused]] const Api api; }

Package::Impl::Impl(const AdaptedProgram& adapted, Location at)
    : location(std::move(at)),
      compiled(api, adapted.program, location),
      functions(adapted.changes),
      defaultFunction(ir::defaultInPackage(adapted.program.module())) {}

Package::Impl::Impl(const std::filesystem::path& folder)
    : location(Location::inFile(folder.string())), compiled(api, folder) {
  const std::optional<Program> outline = outlineOf(folder);
  // To Core ML, a pipeline's stages are no functions.
  if (!outline || outline->module().origin.isPipeline) return;
  for (const auto& function : outline->module().functions) functions[function->name];
  defaultFunction = ir::defaultInPackage(outline->module());
}

void Package::Impl::open(const std::string& function,
                         llvm::function_ref<void(const Choice&)> load) const {
  Choice choice{function.empty() ? defaultFunction : function};
  if (functions.size() > 1 || choice.name != "main") choice.configured = choice.name;
  // Neither an older Core ML nor an unknown name is a reason to compile again.
  {
    const AutoreleasePool pool(api->runtime);
    makeConfiguration(*api, choice.configured, location);
  }
  const auto known = functions.find(choice.name);
  if (known == functions.end()) return load(choice);
  choice.changes = known->second;
  compiled.loadOrMend([&] { load(choice); });
}

Package::Package(const Program& program, const Location& location)
    : impl_(std::make_shared<const Impl>(adaptPorts(program), location)) {}

Package::Package(const std::filesystem::path& folder)
    : impl_(std::make_shared<const Impl>(folder)) {}

}  // namespace milane::coreml
