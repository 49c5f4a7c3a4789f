// The classes, methods and functions of Core ML and Core Video that milane calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/ane/block.h"
#include "runtime/ane/foundation.h"
#include "runtime/ane/objc.h"
#include "support/location.h"

namespace milane::coreml {

using ane::AutoreleasePool;
using ane::BlockRef;
using ane::Class;
using ane::ClassMethod;
using ane::Id;
using ane::Method;
using ane::Retained;

/// `CVPixelBufferRef`.
using Pixels = struct OpaquePixels*;

/// What every run needs, all of which macOS 13 has. Making one throws DeviceError if any is
/// missing. Several threads may use it at once.
struct Api {
  ane::Runtime runtime{ane::openCoreMlLibraries()};
  ane::Foundation foundation{runtime};

  Class model{runtime, "MLModel", Class::unchecked};
  ClassMethod<Id(Id, Id*)> compile{model, "compileModelAtURL:error:"};
  ClassMethod<Id(Id, Id, Id*)> load{model, "modelWithContentsOfURL:configuration:error:"};
  Method<Id(Id, Id, Id*)> predict{model, "predictionFromFeatures:options:error:"};
  Method<Id()> descriptionOf{model, "modelDescription"};

  Class configuration{runtime, "MLModelConfiguration", Class::unchecked};
  Method<void(std::int64_t)> setComputeUnits{configuration, "setComputeUnits:"};

  Class description{runtime, "MLModelDescription", Class::unchecked};
  Method<Id()> inputsOf{description, "inputDescriptionsByName"};
  Method<Id()> outputsOf{description, "outputDescriptionsByName"};
  Class feature{runtime, "MLFeatureDescription", Class::unchecked};
  Method<Id()> constraintOf{feature, "multiArrayConstraint"};
  Class constraint{runtime, "MLMultiArrayConstraint", Class::unchecked};
  Method<std::int64_t()> requiredType{constraint, "dataType"};

  Class options{runtime, "MLPredictionOptions", Class::unchecked};
  Method<void(Id)> setBackings{options, "setOutputBackings:"};

  Class provider{runtime, "MLDictionaryFeatureProvider", Class::unchecked};
  Method<Id(Id, Id*)> initProvider{provider, "initWithDictionary:error:"};
  /// Of a protocol, so a prediction's result has it too.
  Method<Id(Id)> valueNamed{provider, "featureValueForName:"};
  Class value{runtime, "MLFeatureValue", Class::unchecked};
  ClassMethod<Id(Id)> valueWithArray{value, "featureValueWithMultiArray:"};
  Method<Id()> arrayOf{value, "multiArrayValue"};

  Class array{runtime, "MLMultiArray", Class::unchecked};
  Method<Id(Id, std::int64_t, Id*)> initArray{array, "initWithShape:dataType:error:"};
  Method<Id(Pixels, Id)> initArrayOnPixels{array, "initWithPixelBuffer:shape:"};
  Method<std::int64_t()> typeOf{array, "dataType"};
  Method<Id()> shapeOf{array, "shape"};
  Method<Id()> stridesOf{array, "strides"};
  Method<Pixels()> pixelsOf{array, "pixelBuffer"};
  Method<void(BlockRef)> lendBytes{array, "getBytesWithHandler:"};
  Method<void(BlockRef)> lendMutableBytes{array, "getMutableBytesWithHandler:"};

  /// Takes an allocator, the width, the height, the format and attributes. These give 0 on success.
  ane::Function<std::int32_t(void*, std::size_t, std::size_t, std::uint32_t, Id, Pixels*)>
      makePixels{runtime.symbols, "CVPixelBufferCreate"};
  ane::Function<std::int32_t(Pixels, std::uint64_t)> lockPixels{runtime.symbols,
                                                                "CVPixelBufferLockBaseAddress"};
  ane::Function<std::int32_t(Pixels, std::uint64_t)> unlockPixels{runtime.symbols,
                                                                  "CVPixelBufferUnlockBaseAddress"};
  ane::Function<void(Pixels)> releasePixels{runtime.symbols, "CVPixelBufferRelease"};
  ane::Function<void*(Pixels)> addressOf{runtime.symbols, "CVPixelBufferGetBaseAddress"};
  ane::Function<std::size_t(Pixels)> rowBytesOf{runtime.symbols, "CVPixelBufferGetBytesPerRow"};
  Id surfaceKey = *static_cast<Id*>(
      ane::requireSymbol(runtime.symbols, "kCVPixelBufferIOSurfacePropertiesKey"));
};

/// From macOS 15.
struct StateApi {
  const Api& api;

  /// The caller owns the result.
  Method<Id()> newState{api.model, "newState"};
  Method<Id(Id, Id, Id, Id*)> predict{api.model,
                                      "predictionFromFeatures:usingState:options:error:"};
  Class state{api.runtime, "MLState", Class::unchecked};
  Method<void(Id, BlockRef)> lendArray{state, "getMultiArrayForStateNamed:handler:"};
};

/// An autoreleased `MLModelConfiguration` for the CPU and the Neural Engine. Throws DeviceError if
/// there is a `function` and this Core ML cannot choose one.
Id makeConfiguration(const Api& api, const std::optional<std::string>& function,
                     const Location& location);

/// Throws DeviceError with all that the NSError says. `action` is a verb.
[[noreturn]] void failWith(const Api& api, Id error, const Location& location,
                           std::string_view action);

/// Throws DeviceError for a `feature` of macOS 15, of which `missing` names a part.
[[noreturn]] void failTooOld(const Location& location, std::string_view feature,
                             const DeviceError& missing);

}  // namespace milane::coreml
