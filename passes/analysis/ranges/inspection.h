// Finds where a model's numbers go wrong on the chip, and which of those faults reach an output.
//
// Each step runs in fp32 and on the simulator side by side, so only live values are held. An op is
// at fault if it goes wrong on the fp32 run's operands, so no fault is a mere consequence of an
// earlier one. The simulator's own run tells how far each fault carries.
#pragma once

#include <map>

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/MapVector.h>

#include "ir/module.h"
#include "milane/chip.h"
#include "milane/program.h"
#include "passes/vocabulary.h"

namespace milane::passes {

class Inspection {
 public:
  /// How a step computes.
  enum class Kind {
    cpu,      ///< As declared. It is not judged.
    ane,      ///< Its fp16 ops by the chip's rules.
    lowered,  ///< The same, with every float as fp16.
  };
  struct Fault {
    Diagnostic diagnostic;
    /// The name of the value at fault.
    std::string value;
    bool reachesOutput = false;
  };
  struct Reach {
    double largest = 0, ceiling = 0;
  };

  /// `inputs` conform to the model's ports. An output matters if its error is above `tolerance`.
  Inspection(Chip chip, const Tensors& inputs, double tolerance);

  /// Runs the next step, on the inputs and the results so far. It must outlive this.
  void run(const Function& step, Kind kind);
  /// Once every step has run: the error of an output. Marks the faults that reach it.
  double conclude(const std::string& output);

  /// In the order of the run. A value has one at most, however often a loop computes it.
  std::vector<Fault> faults;
  /// Where the simulator may be more forgiving than the chip.
  std::vector<Diagnostic> doubts;
  llvm::MapVector<const ir::Value*, Reach> reaches;

 private:
  class Examiner;

  /// Why a value of the simulator's run is as far off as it is.
  struct Trail {
    /// As a share of the value, and in its own units.
    double error = 0, noise = 0;
    /// Places in `faults`.
    llvm::BitVector causes{};
    /// The value before it at which the error grew most, and the error on either side of that.
    const ir::Value* steepest = nullptr;
    double from = 0, to = 0;

    void include(const Trail& operand);
  };
  struct Twin {
    Tensor wide, actual;
    Trail trail{};
  };

  /// Also adds it to `trail`.
  void add(const ir::Value& value, Diagnostic fault, Trail& trail);

  Chip chip_;
  double tolerance_;
  std::map<std::string, Twin> ports_;
  llvm::DenseMap<const ir::Value*, unsigned> faultOf_;
};

}  // namespace milane::passes
