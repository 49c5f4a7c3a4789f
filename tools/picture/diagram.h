// What a picture shows, before it has a look or a layout. No string here is escaped.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "milane/chip.h"
#include "milane/error.h"

namespace milane::ir {
struct Function;
}
namespace milane {
class Program;
}
namespace milane::runtime {
struct Plan;
}

namespace milane::picture {

struct Node {
  enum class Kind {
    op,
    port,      ///< An input or output of the model, or a parameter of a block.
    ellipsis,  ///< It stands for neighbours that are not drawn.
  };
  struct Result {
    std::string name, type;
  };

  Kind kind = Kind::op;
  std::string title;
  /// The innermost that holds it.
  std::optional<std::size_t> group{};
  std::vector<Result> results{};
  /// "strides = [2, 2]".
  std::vector<std::string> constants{};
  /// Of the constants that are folded into it.
  std::vector<std::string> constantNames{};
  std::vector<Diagnostic> findings{};
  bool isFocus = false;
};

struct Edge {
  std::size_t from = 0, to = 0;
  std::string label{};
};

/// A step, or a block of an op.
struct Group {
  enum class Kind { aneStep, cpuStep, block };

  Kind kind = Kind::block;
  std::string title;
  std::optional<std::size_t> parent{};
  /// About it as a whole.
  std::vector<Diagnostic> findings{};
};

struct Diagram {
  std::string title;
  std::vector<Node> nodes{};
  std::vector<Edge> edges{};
  std::vector<Group> groups{};
  /// About the program as a whole.
  std::vector<Diagnostic> findings{};
};

/// `function` is one of `program`'s, whose types have been checked.
Diagram diagramOf(const Program& program, const ir::Function& function, std::optional<Chip> target);
/// Each step is a group. Only ANE steps have findings.
Diagram diagramOf(const runtime::Plan& plan, Chip target);

/// The nodes within `depth` edges, in either direction, of those that define the value `name` or
/// hold it as a constant. Throws Error if there are none.
Diagram neighbourhood(Diagram whole, std::string_view name, int depth);

std::string dotText(const Diagram& diagram);

}  // namespace milane::picture
