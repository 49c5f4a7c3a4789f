// `--channels-first-io`: lets the layout decide whether a port is `[N, S, C]` or `[N, C, 1, S]`.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "passes/layout/problem.h"

namespace milane::passes {

/// A float port of rank 2 or 3 changes if an op next to it would otherwise need a transpose.
class OpenPorts {
 public:
  /// Takes the demands of the ports with these names out of the problem.
  OpenPorts(Problem& problem, const std::set<std::string>& names);

  /// Gives each port the form that suits its neighbours now. Returns whether there is any.
  bool close();

  /// Before and after the rewrite.
  void retypeInputs();
  void retypeOutputs();

 private:
  /// The layout sees the fp16 side of the cast that an fp32 port has.
  struct Input {
    Value* port;
    Value* inner;
  };
  struct Output {
    Operand* port;
    Operand* inner;
  };

  Problem& problem_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace milane::passes
