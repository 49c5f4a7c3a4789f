// Running an ANE step by itself, with no Model around it.
#pragma once

#include <filesystem>

#include "ir/tensor/elements.h"
#include "runtime/ane/device_program.h"
#include "runtime/ane/loaded_program.h"
#include "runtime/ane/packing.h"

namespace milane::ane {

inline Tensor unpack(const std::byte* memory, const target::PortLayout& layout, DType dtype,
                     Shape shape) {
  ir::RawBuffer dense(dtype, std::move(shape));
  unpackInto(memory, dtype, layout, dtype, dense.bytes());
  return dense.finish();
}

struct Runnable : LoadedProgram {
  Runnable(const std::filesystem::path& folder, std::vector<Port> inputs, std::vector<Port> outputs,
           Route route = Route::client)
      : LoadedProgram(std::make_shared<const DeviceProgram>(folder, route), "main",
                      std::move(inputs), std::move(outputs)) {}

  Tensors run(const Tensors& values) const {
    std::vector<std::unique_ptr<Surface>> surfaces;
    std::vector<SurfaceRef> sources, targets;
    for (const DevicePort& input : inputs()) {
      Surface& surface = *surfaces.emplace_back(makeSurface(input));
      surface.write([&](std::byte* memory) {
        pack(values.at(input.port.name), input.port.dtype, input.layout, memory);
      });
      sources.push_back(surface.get());
    }
    for (const DevicePort& output : outputs())
      targets.push_back(surfaces.emplace_back(makeSurface(output))->get());
    evaluate(*makeRequest(sources, targets));
    Tensors results;
    for (const DevicePort& output : outputs()) {
      surfaces[sources.size() + results.size()]->read([&](const std::byte* memory) {
        results[output.port.name] =
            unpack(memory, output.layout, output.port.dtype, output.port.shape);
      });
    }
    return results;
  }
};

}  // namespace milane::ane
