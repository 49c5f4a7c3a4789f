// The route through _ANEInMemoryModel. It is given the text and weights as objects, and in spite of
// its name also reads them from a temporary folder whose name it chooses.
#pragma once

#include <vector>

#include "runtime/ane/route_model.h"
#include "support/files/name_lock.h"

namespace milane::ane {

/// Here the quality of service is the first argument, where _ANEClient has it before the error.
struct InMemoryApi {
  using Command = Method<bool(std::uint32_t, Id, Id*)>;

  const Runtime& runtime;

  Class descriptor{runtime, "_ANEInMemoryModelDescriptor", Class::checked};
  ClassMethod<Id(Id, Id, Id)> describe{descriptor, "modelWithMILText:weights:optionsPlist:"};

  Class model{runtime, "_ANEInMemoryModel", Class::checked};
  ClassMethod<Id(Id)> modelWith{model, "inMemoryModelWithDescriptor:"};
  Method<Id()> identifier{model, "hexStringIdentifier"};
  Command compile{model, "compileWithQoS:options:error:"};
  Command load{model, "loadWithQoS:options:error:"};
  Method<Id()> attributes{model, "modelAttributes"};
  Method<bool(std::uint32_t, Id, Id, Id*)> evaluate{model,
                                                    "evaluateWithQoS:options:request:error:"};
  Method<bool(std::uint32_t, Id*)> unload{model, "unloadWithQoS:error:"};

  std::optional<Method<bool()>> isCompiled = optionalMethod<bool()>(model, "compiledModelExists");
  std::optional<Method<void()>> purge = optionalMethod<void()>(model, "purgeCompiledModel");
  std::optional<Method<std::int8_t()>> queueDepth =
      optionalMethod<std::int8_t()>(model, "queueDepth");

  Class data{runtime, "NSData", Class::unchecked};
  ClassMethod<Id(Id)> mapFile{data, "dataWithContentsOfMappedFile:"};
  /// What the framework itself asks. It need not be $TMPDIR.
  Function<Id()> temporaryFolder{runtime.symbols, "NSTemporaryDirectory"};
};

class InMemoryModel final : public RouteModel {
 public:
  InMemoryModel(const Frameworks& frameworks, const std::filesystem::path& folder,
                const std::string& key);
  /// Also removes the temporary folder, unless an equal program in any process is using it.
  ~InMemoryModel() override;

  void prepare() override;
  bool isCompiled() const override;
  bool purge() const override;
  Failure compile() const override;
  Failure load() override;
  Id attributes() const override;
  std::optional<int> queueDepth() const override;
  Failure evaluate(Id request) const override;

 private:
  Id makeModel() const;

  InMemoryApi api_;
  std::filesystem::path source_;
  std::string text_;
  /// Relative to the model's folder, and spelt as in the text.
  std::vector<std::string> weightFiles_;
  Retained model_;
  Retained noOptions_;
  std::filesystem::path temporary_;
  std::optional<NameLock> temporaryInUse_;
  bool isLoaded_ = false;
};

}  // namespace milane::ane
