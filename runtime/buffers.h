// Where a value lies between steps: in ordinary memory, or in a surface.
#pragma once

#include <memory>
#include <optional>

#include "milane/session.h"
#include "runtime/ane/loaded_program.h"
#include "runtime/coreml/predictor.h"
#include "support/location.h"

namespace milane::runtime {

class ValueBuffer : public PortBuffer {
 public:
  /// `port` is the value as users see it. Their mistakes are reported at `location`.
  ValueBuffer(Port port, Location location)
      : port_(std::move(port)), location_(std::move(location)) {}
  ValueBuffer(const ValueBuffer&) = delete;
  virtual ~ValueBuffer() = default;

  const Port& port() const { return port_; }

  /// For an fp32 input that a step reads as fp16. In a mask, low values may become minus infinity.
  enum class Narrowing { none, mask, data };
  Narrowing narrowing = Narrowing::none;
  /// Throws unless narrowing keeps each finite element of an fp32 input finite.
  void requireInRange(std::span<const float> values) const;

  /// Takes a value that is known to fit.
  virtual void store(const Tensor& value) = 0;
  virtual Tensor load(DType dtype) const = 0;
  /// Lets go of ordinary memory that the last run left here.
  virtual void forget() {}

  void write(const Tensor& value) final;
  Tensor read() const final { return load(port_.dtype); }

 protected:
  /// Throws unless the port is a float one, and `count` elements fill `shape`.
  void requireFloats(std::size_t count, const Shape& shape) const;
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  Port port_;
  Location location_;
};

class HostBuffer : public ValueBuffer {
 public:
  using ValueBuffer::read;
  using ValueBuffer::ValueBuffer;
  using ValueBuffer::write;

  void store(const Tensor& value) override { value_ = value; }
  Tensor load(DType dtype) const override;
  void forget() override { value_.reset(); }
  void write(std::span<const float> values) override;
  void read(std::span<float> values) const override;
  void access(const std::function<void(const PortMemory&)>& use) override;
  void* surface() const override { return nullptr; }

 private:
  std::optional<Tensor> value_;
};

/// A state that lies in Core ML's own memory.
class CoreMlState final : public HostBuffer {
 public:
  /// `predictor` must outlive it.
  CoreMlState(Port port, Location location, coreml::Predictor& predictor)
      : HostBuffer(std::move(port), std::move(location)), predictor_(predictor) {}

  void store(const Tensor& value) override { predictor_.setState(port().name, value); }
  Tensor load(DType dtype) const override { return predictor_.state(port().name).to(dtype); }

 private:
  coreml::Predictor& predictor_;
};

class SurfaceBuffer final : public ValueBuffer {
 public:
  using ValueBuffer::read;
  using ValueBuffer::write;

  /// In the form that `devicePort` of `program` has. Both must outlive it.
  SurfaceBuffer(Port port, Location location, const ane::LoadedProgram& program,
                const ane::DevicePort& devicePort);

  const ane::DevicePort& devicePort() const { return device_; }
  /// The two have the same form.
  void swapSurfaces(SurfaceBuffer& other) { std::swap(surface_, other.surface_); }

  void store(const Tensor& value) override;
  Tensor load(DType dtype) const override;
  void write(std::span<const float> values) override;
  void read(std::span<float> values) const override;
  void access(const std::function<void(const PortMemory&)>& use) override;
  void* surface() const override { return surface_->get(); }

 private:
  const ane::DevicePort& device_;
  std::unique_ptr<ane::Surface> surface_;
  Shape strides_, interleave_;
};

}  // namespace milane::runtime
