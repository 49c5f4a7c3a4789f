#include "tools/doctor/client_probes.h"

#include <cstring>
#include <memory>
#include <utility>

#include <fmt/ranges.h>

#include "milane/read.h"
#include "milane/write.h"
#include "runtime/ane/deadline.h"
#include "runtime/ane/errors.h"
#include "support/files/temporary_folder.h"
#include "tools/doctor/bare_program.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/probe_text.h"

namespace milane::probing {
namespace {

using ane::Class;
using ane::ClassMethod;
using ane::Id;
using ane::Method;

/// Its rows need no padding, so a surface holds it as a tensor does.
Shape denseShape() { return {1, 16, 1, 64}; }
constexpr std::int64_t denseBytes = std::int64_t{2} * 16 * 64;

using ProgramUse = Outcome (*)(const ane::Frameworks&, const BareProgram&);

Outcome withBareProgram(const std::string& mil, const Setting& setting, ProgramUse use) {
  const auto own = std::make_shared<TemporaryFolder>(setting.scratch);
  save(parse(mil), own->path() / "probe");
  return outcomeOf([&](bool&) {
    return ane::withDeadline(ane::Work::run, {}, [own, use] {
      const ane::Frameworks frameworks;
      const ane::AutoreleasePool pool(frameworks.runtime);
      const BareProgram program(frameworks, own->path() / "probe");
      return outcomeOf([&](bool& didLoad) {
        didLoad = true;
        return use(frameworks, program);
      });
    });
  });
}

void fillWithSmallIntegers(ane::Surface& surface) {
  const Tensor x = smallIntegers(denseShape());
  surface.write([&](std::byte* memory) { std::memcpy(memory, x.bytes().data(), denseBytes); });
}

/// The second function comes first by name, and both call their ports the same.
std::string twoFunctionsText() {
  const std::string type = typeText(denseShape());
  std::string text = oneOpText(denseShape(), denseShape(), "add(x = x, y = x)");
  return text.insert(text.rfind('}'),
                     fmt::format("func extra<ios18>({0} x) {{\n{0} y = mul(x = x, y = x);\n"
                                 "}} -> (y);\n",
                                 type));
}

Outcome runBothProcedures(const ane::Frameworks& frameworks, const BareProgram& program) {
  ane::Surface input(frameworks.surfaces, frameworks.foundation, denseBytes);
  const ane::Surface output(frameworks.surfaces, frameworks.foundation, denseBytes);
  fillWithSmallIntegers(input);
  for (const bool squares : {true, false}) {
    const char* function = squares ? "extra" : "main";
    const BareProgram::Procedure procedure = program.procedure(function);
    const ane::Binding in{procedure.input, input.get()}, out{procedure.output, output.get()};
    Id request = frameworks.requests.make(procedure.id, {&in, 1}, {&out, 1});
    if (const auto answer =
            program.whyNot(program.api.evaluate, program.foundation.dictionary(), request)) {
      ane::failDevice({}, "Apple's framework could not run '{}': {}", function, *answer);
    }
    const Tensor expected = tabulate(denseShape(), [&](std::int64_t i) {
      return smallInteger(i) * (squares ? smallInteger(i) : 2);
    });
    bool isRight = false;
    output.read([&](const std::byte* memory) {
      isRight = std::memcmp(memory, expected.bytes().data(), denseBytes) == 0;
    });
    if (!isRight) return {Verdict::wrongNumbers, fmt::format("'{}' gave other numbers", function)};
  }
  return {};
}

/// The arguments are those with which `validate` is recorded to say yes.
Id chainingRequest(const ane::Frameworks& frameworks, const BareProgram::Procedure& procedure,
                   const ane::Surface& input, const ane::Surface& output,
                   const ane::Surface& statistics) {
  const ane::Foundation& foundation = frameworks.foundation;
  const Class surfaceObject(frameworks.runtime, "_ANEIOSurfaceObject", Class::checked);
  const Class buffer(frameworks.runtime, "_ANEBuffer", Class::checked);
  const Class outputSets(frameworks.runtime, "_ANEIOSurfaceOutputSets", Class::checked);
  const Class request(frameworks.runtime, "_ANEChainingRequest", Class::checked);
  const ClassMethod<Id(ane::SurfaceRef)> wrap(surfaceObject, "objectWithIOSurface:");
  const ClassMethod<Id(Id, Id, std::int64_t)> makeBuffer(
      buffer, "bufferWithIOSurfaceObject:symbolIndex:source:");
  const ClassMethod<Id(ane::SurfaceRef, Id)> makeSet(outputSets,
                                                     "objectWithstatsSurRef:outputBuffer:");
  const ClassMethod<Id(Id, Id, Id, Id, Id, Id, Id, Id, Id)> makeRequest(
      request,
      "chainingRequestWithInputs:outputSets:lbInputSymbolId:lbOutputSymbolId:procedureIndex:"
      "signalEvents:transactionHandle:fwEnqueueDelay:memoryPoolId:");

  const auto alone = [&](Id object, const char* kind) {
    if (!object) ane::failDevice({}, "Apple's framework made no {}", kind);
    return foundation.array({&object, 1});
  };
  const auto buffers = [&](const ane::Surface& surface, std::int64_t symbol, std::int64_t source) {
    return alone(makeBuffer(wrap(surface.get()), foundation.number(symbol), source), "_ANEBuffer");
  };
  Id sets = alone(makeSet(statistics.get(), buffers(output, procedure.output, 1)),
                  "_ANEIOSurfaceOutputSets");
  Id zero = foundation.number(0);
  Id made = makeRequest(buffers(input, procedure.input, 0), sets, nullptr, nullptr, nullptr,
                        foundation.array({}), zero, zero, zero);
  if (!Method<bool()>(request, "validate")(made)) {
    ane::failDevice({}, "Apple's framework made no valid _ANEChainingRequest");
  }
  return made;
}

/// One source sees the first call fail with code 15. Another sees it pass, and the second fail.
Outcome tryChaining(const ane::Frameworks& frameworks, const BareProgram& program) {
  using Step = Method<bool(Id, Id, Id, std::uint32_t, Id*)>;
  const ane::Foundation& foundation = frameworks.foundation;
  ane::Surface input(frameworks.surfaces, foundation, denseBytes);
  const ane::Surface output(frameworks.surfaces, foundation, denseBytes);
  const ane::Surface statistics(frameworks.surfaces, foundation, 64);
  fillWithSmallIntegers(input);
  Id request = chainingRequest(frameworks, program.procedure("main"), input, output, statistics);
  Id options = foundation.dictionary();

  const Step prepare(program.api.client, "prepareChainingWithModel:options:chainingReq:qos:error:");
  if (const auto answer = program.whyNot(prepare, options, request)) {
    return {Verdict::refused, "the request is valid; prepareChaining failed: " + *answer};
  }

  const Class ready(frameworks.runtime, "_ANEInputBuffersReady", Class::checked);
  const ClassMethod<Id(std::uint32_t, Id, Id, std::uint64_t)> makeReady(
      ready, "inputBuffersWithProcedureIndex:inputBufferInfoIndex:inputFreeValue:executionDelay:");
  const Class enqueue(frameworks.runtime, "_ANEOutputSetEnqueue", Class::checked);
  const ClassMethod<Id(std::uint32_t, std::uint32_t, std::uint64_t, bool, bool)> makeEnqueue(
      enqueue, "outputSetWithProcedureIndex:setIndex:signalValue:signalNotRequired:isOpenLoop:");
  Id zero = foundation.number(0);
  Id zeros = foundation.array({&zero, 1});
  const auto notReady = program.whyNot(
      Step(program.api.client, "buffersReadyWithModel:inputBuffers:options:qos:error:"),
      makeReady(0, zeros, zeros, 0), options);
  const auto notEnqueued =
      program.whyNot(Step(program.api.client, "enqueueSetsWithModel:outputSet:options:qos:error:"),
                     makeEnqueue(0, 0, 1, true, false), options);
  const auto told = [](const std::optional<std::string>& answer) {
    return answer ? "failed: " + *answer : "passed";
  };
  return {notReady || notEnqueued ? Verdict::refused : Verdict::accepted,
          fmt::format("prepareChaining passed; buffersReady {}; enqueueSets {}", told(notReady),
                      told(notEnqueued))};
}

Outcome seekVirtualClient() {
  const ane::Frameworks frameworks;
  const ane::AutoreleasePool pool(frameworks.runtime);
  const ane::ClientApi api{frameworks.runtime};
  const Class kind(frameworks.runtime, "_ANEVirtualClient", Class::checked);
  const Class root(frameworks.runtime, "NSObject", Class::unchecked);
  const Method<Id()> autorelease(root, "autorelease");
  const auto initialised = [&](const char* initialiser) {
    const Method<Id()> initialise(kind, initialiser);
    return autorelease(initialise(ClassMethod<Id()>(kind, "alloc")()));
  };
  const std::pair<const char*, std::function<Id()>> ways[] = {
      {"virtualClient",
       [&] { return Method<Id()>(api.client, "virtualClient")(api.sharedConnection()); }},
      {"sharedConnection", [&] { return ClassMethod<Id()>(kind, "sharedConnection")(); }},
      {"new", [&] { return autorelease(ClassMethod<Id()>(kind, "new")()); }},
      {"init", [&] { return initialised("init"); }},
      {"initWithSingletonAccess", [&] { return initialised("initWithSingletonAccess"); }}};
  bool isFound = false;
  std::vector<std::string> answers;
  for (const auto& [name, get] : ways) {
    try {
      const bool gaveOne = get() != nullptr;
      isFound |= gaveOne;
      answers.push_back(fmt::format("{} gave {}", name, gaveOne ? "one" : "nil"));
    } catch (const DeviceError& error) {
      answers.push_back(fmt::format("{} failed: {}", name, reasonOf(error)));
    }
  }
  return {isFound ? Verdict::accepted : Verdict::refused,
          fmt::format("{}", fmt::join(answers, "; "))};
}

}  // namespace

std::vector<Examination> clientExaminations() {
  return {
      {"procedures",
       "Do two functions of one program run as two procedures?",
       [](const Setting& setting) {
         return withBareProgram(twoFunctionsText(), setting, runBothProcedures);
       },
       {.ifAccepted = "Functions can share one program, and so its weights.",
        .ifRefused = "Each function needs a program of its own.",
        .ifWrong = "A request reaches another procedure, or other ports, than the model says."}},
      {"virtual-client",
       "Is there any way to an _ANEVirtualClient?",
       [](const Setting&) {
         return outcomeOf([](bool& didLoad) {
           didLoad = true;  // Nothing is compiled.
           return ane::withDeadline(ane::Work::lookUp, {}, seekVirtualClient);
         });
       },
       {.ifAccepted = "No source has got one. Please report it.",
        .ifRefused = "That is as recorded. milane does not use it."}},
      {"chaining",
       "Does _ANEClient take a chaining request?",
       [](const Setting& setting) {
         return withBareProgram(oneOpText(denseShape(), denseShape(), "add(x = x, y = x)"), setting,
                                tryChaining);
       },
       {.ifAccepted = "No source has got this far. Please report it.",
        .ifRefused = "No source shows a chain running. milane does not use one."}}};
}

}  // namespace milane::probing
