// Running a model many times: with state, and with inputs and outputs in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "milane/export.h"
#include "milane/model.h"

namespace milane {

/// A port's elements as they lie in memory. Element (i, j, ...) starts at the sum, over the axes,
/// of
///
///     index / interleave * stride + index % interleave * (bytes in one element)
///
/// Unless the model was compiled with an interleave, every factor is 1.
struct PortMemory {
  /// On the Neural Engine, fp16 for a port that the model declares as fp32.
  DType dtype;
  std::span<std::byte> bytes;
  /// One entry for each axis. Strides count bytes.
  std::span<const std::int64_t> shape, strides, interleave;
};

/// Holds one input, output or state of a Session, and lives as long as that does. It starts as
/// zeros. Everything throws Error for data that does not fit the port, and DeviceError.
class MILANE_API PortBuffer {
 public:
  virtual void write(const Tensor& value) = 0;
  virtual Tensor read() const = 0;

  /// For a float port: every element, dense and in row-major order. With a surface, these allocate
  /// nothing.
  virtual void write(std::span<const float> values) = 0;
  virtual void read(std::span<float> values) const = 0;

  /// Lets `use` read and write the memory itself, for the length of the call.
  virtual void access(const std::function<void(const PortMemory&)>& use) = 0;

  /// The `IOSurfaceRef` that the Neural Engine uses, to share with Metal; null if the port is in
  /// ordinary memory. `access` tells its layout. Only a state's changes from one run to the next.
  virtual void* surface() const = 0;

 protected:
  ~PortBuffer() = default;
};

/// A point on the timeline of one of Metal's shared events.
struct EventValue {
  /// An `id<MTLSharedEvent>`.
  void* event;
  std::uint64_t value;
};

struct RunEvents {
  /// The run starts once each of these has been reached.
  std::vector<EventValue> waits{};
  /// When it ends, each of these is signalled. There is at least one.
  std::vector<EventValue> signals{};
};

/// A series of runs of one model, each of which starts from the states that the last one left, such
/// as a KV cache. Its functions share the states that have one name and one type. One thread may
/// use a session at a time; a model may have many.
class MILANE_API Session {
 public:
  /// Throws DeviceError.
  explicit Session(Model model);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Makes later calls use that function, as in Model::select. The states stay on their device.
  Session& select(std::string_view function, const InputShapes& shapes = {});

  /// As Model::run, but returns no state. A state among the inputs is set before the run. A run
  /// that fails changes no state beyond that, unless the device itself fails in the middle of it.
  Tensors run(const Tensors& inputs, const WarningHandler& onWarning = {});

  /// Of the input, output or state called `name`, in the function and the shapes that were last
  /// selected or run. Throws Error if there is none.
  PortBuffer& buffer(std::string_view name);
  /// Runs on what the buffers hold, and leaves the results in them. If every step is on the Neural
  /// Engine, by a direct route, this copies nothing and allocates no buffer.
  void runInPlace(const WarningHandler& onWarning = {});

  /// As `runInPlace`, but only queues the run, so that GPU and ANE work follow each other with no
  /// host in between. The model must be one ANE step, on a direct route. The events must order the
  /// run after all that writes its buffers, earlier queued runs included. A run that fails still
  /// signals. Throws Error, or DeviceError.
  void enqueue(const RunEvents& events);
  /// Waits for every queued run, and throws the DeviceError of the first that failed. A run that is
  /// not queued does this first, and so does the destructor, which throws nothing.
  void finish();

 private:
  struct MILANE_PRIVATE Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace milane
