// One ANE step, on the device.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "milane/model.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane::ane {

class LoadedProgram {
 public:
  /// Outputs that are inputs of the next run, and stay on the device. Each has two surfaces, which
  /// change places. The program must outlive it.
  class Feedback {
   public:
    /// `links` maps inputs to outputs. Those whose two ports differ in memory are left out.
    Feedback(const LoadedProgram& program, const std::map<std::string, std::string>& links);
    ~Feedback();

    /// Whether `input` is among the links. It starts as zeros.
    bool holds(std::string_view input) const;
    Tensor read(std::string_view input) const;
    void write(std::string_view input, const Tensor& value);
    /// Makes what the last run gave the inputs of the next.
    void advance();

   private:
    friend LoadedProgram;
    struct Impl;
    std::unique_ptr<Impl> impl_;
  };

  /// Has Apple's daemon compile and load `folder`/model.mil, whose function `main` (else its only
  /// one) has these ports, in any order. The folder must stay as it is while this lives. Throws
  /// DeviceError, or Error if the folder cannot be read.
  LoadedProgram(const std::filesystem::path& folder, std::vector<Port> inputs,
                std::vector<Port> outputs, Route route = Route::automatic);
  LoadedProgram(LoadedProgram&&) noexcept;
  LoadedProgram& operator=(LoadedProgram&&) noexcept;
  /// Unloads the program.
  ~LoadedProgram();

  /// Takes its inputs from `values`, which may hold others too, and converts each to its port's
  /// type as Tensor::to does. Returns the outputs. Calls from several threads take turns. Throws
  /// Error if an input is missing or has another shape, and DeviceError. The ports of `feedback`
  /// are neither taken nor returned.
  Tensors run(const Tensors& values, const Feedback* feedback = nullptr) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace milane::ane
