// The choice of forms for one block, with what each choice costs.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "milane/chip.h"
#include "passes/layout/flexible_op.h"

namespace milane::passes {

/// Bytes moved, or what they are worth.
using Cost = std::int64_t;

/// One tensor, with every transpose of it and every reshape that only moves units. All forms in a
/// flow are in terms of the axes of `root`. Each order that is needed, other than the one that it
/// is made in, takes one transpose.
struct Flow {
  struct Need {
    /// Only the order matters.
    bool isLoose;
    Form form;
    int count;
  };
  /// Tensor `index` of node `node`.
  struct Link {
    int node, index;
  };

  Value* root;
  /// The root's, as it is written.
  Shape shape;
  Form made;
  bool isMadeLoosely = false;
  /// A constant, which is converted at compile time.
  bool isFree = false;
  /// The transposes and reshapes that it is written with.
  int viewCount = 0;
  /// Sorted, so that the cost does not depend on the order in which they came.
  llvm::SmallVector<Need, 2> needs{};
  llvm::SmallVector<Link, 3> links{};

  void addNeed(const Form& form, bool isLoose, int count = 1);
};

/// A value as a part of a flow.
struct FlowView {
  int flow;
  /// For each of the value's axes, the root's. This is also the form that it is written in.
  Form axes;
};

struct Node {
  std::unique_ptr<FlexibleOp> flexible;
  /// One for each of its tensors.
  llvm::SmallVector<FlowView, 3> views;

  /// The form of tensor `index`, in its flow's terms.
  Form formOf(std::size_t index) const {
    return renamed(flexible->placement.forms[index], views[index].axes);
  }
};

class Problem {
 public:
  /// With a chip, only ops that fit its ANE may move, and rows are padded.
  Problem(Block& block, std::optional<Chip> chip);

  Block& block;
  std::vector<Flow> flows;
  /// In program order.
  std::vector<Node> nodes;
  /// Has each value that the block uses and that can have a Form.
  llvm::DenseMap<const Value*, FlowView> views;
  /// Uses that get another form than they are written with.
  llvm::DenseMap<const Operand*, Form> reformedUses;

  /// Gives a node the placement `other`, which gets the old one. Returns the change in cost.
  Cost swapPlacement(Node& node, Placement& other);

  struct Conversions {
    int count = 0;
    Cost cost = 0;
  };
  Conversions conversionsOf(const Flow& flow) const;

  /// The least that a transpose costs.
  Cost transposeOverhead() const;
  /// `op` is a transpose or a reshape that only gives another view of a flow.
  bool isView(const Operation& op) const;

 private:
  const FlowView* viewOf(Value& value);
  bool addView(const Operation& op);
  bool addNode(Operation& op);
  Cost bytesOf(const Value& tensor, const Form& form) const;
  Cost costAround(const Node& node) const;

  std::optional<Chip> chip_;
};

/// Moves nodes for as long as it finds a way to lower the cost.
void improve(Problem& problem);

/// Makes the block what the problem says, and leaves the old ops dead. Returns whether it changed.
bool rewrite(Problem& problem, Opset opset);

}  // namespace milane::passes
