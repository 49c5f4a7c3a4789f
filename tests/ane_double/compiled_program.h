// A MIL program as the double runs it: with milane's simulator, through padded buffers.
#pragma once

#include <deque>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "daemon.h"
#include "device_port.h"
#include "ir/eval/interpreter.h"
#include "milane/program.h"

namespace milane::test {

class CompiledProgram {
 public:
  /// Throws whatever says why Apple would not compile it.
  explicit CompiledProgram(const std::filesystem::path& milFile);

  /// As JSON.
  const std::string& attributes() const { return attributes_; }

  /// Throws unless each port has one buffer, and that is large enough.
  void evaluate(long procedure, std::span<const DaemonBuffer> inputs,
                std::span<const DaemonBuffer> outputs) const;

 private:
  /// A procedure's inputs or outputs, which take the symbol indices from `firstSymbol` on.
  struct Side {
    long firstSymbol = 0;
    /// Sorted by symbol, whatever their order in the text.
    std::vector<DevicePort> ports{};

    long endSymbol() const { return firstSymbol + static_cast<long>(ports.size()); }
    /// The memory for each port, in their order.
    std::vector<std::byte*> match(std::span<const DaemonBuffer> buffers) const;
  };

  struct Procedure {
    explicit Procedure(const ir::Function& function) : name(function.name), interpreter(function) {}

    std::string name;
    ir::Interpreter interpreter;
    Side inputs;
    Side outputs;
  };

  void addProcedure(const ir::Function& function);
  std::string describe() const;

  Program program_;
  std::deque<Procedure> procedures_;
  std::string attributes_;
};

}  // namespace milane::test
