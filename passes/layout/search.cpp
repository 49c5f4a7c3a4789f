// Finds forms for the ops of a block that need few conversions. Take two convolutions, which want
// channels first, around ops that were written channels last:
//
//     a = conv(x)         [1, C, 1, S]
//     b = transpose(a)    [1, S, C]
//     c = relu(b)
//     d = add(c, b)
//     e = transpose(d)    [1, C, 1, S]
//     f = conv(e)
//
// A Flow is a tensor along with its transposes: {a, b}, {c} and {d, e}. A Node is an op that can
// run in several forms: relu and add. {a, b} and {d, e} are each made in one order and needed in
// another, so the block costs two transposes, and no single move lowers that:
//
//     move                         transposes at              total
//     none                         {a, b}, {d, e}             2
//     relu goes channels first     {a, b}, {c}, {d, e}        3
//     add goes channels first      {a, b}, {c}                2
//     both                         none                       0
//
// So, after Kernighan and Lin, a search does not stop where nothing gains. It starts at a flow that
// has a conversion, here {a, b}, and spreads one of its forms, here channels first, like a flood:
//
//   1. The form arrives at the flow (Arrival), and pulls at each node that touches it (Pull).
//   2. The node whose move is cheapest takes the form (Move), even at a loss. Here add does, for
//      nothing. The form then arrives at its other flows, {c} and {d, e}.
//   3. That repeats. Here relu follows, and the total falls to 0.
//   4. When the pulls run out, or have long gained nothing, the moves since the lowest total are
//      undone.
#include <limits>
#include <queue>
#include <tuple>

#include <llvm/ADT/STLExtras.h>

#include "passes/layout/problem.h"

namespace milane::passes {
namespace {

/// How far a flood goes beyond its best result: in moves, and in transposes that it has added.
constexpr std::size_t mostIdleMoves = 160;
constexpr int mostAddedTransposes = 6;
/// A flood can spend all its moves along a residual stream, where each is nearly free and none
/// gains until the branches follow. The first few that do so are tried again with no limit, which
/// turns a whole model at once. Later ones are tried again within `nearby` ops of their start. If
/// that gains, the rest of the round stays as near, since the layers to come are probably alike.
constexpr int mostBoldFloods = 4;
constexpr int nearby = 16;
constexpr int mostRounds = 8;

class Search {
 public:
  explicit Search(Problem& problem) : problem_(problem), reached_(problem.flows.size()) {}

  /// Convolutions seed the layout, so they may give way only once everything else has had its turn.
  void run() {
    for (const bool movesAll : {false, true}) {
      movesAll_ = movesAll;
      for (int round = 0; round < mostRounds && floodFromEachConversion();) ++round;
    }
  }

 private:
  /// A chance to give a node the form that has reached one of its flows.
  struct Pull {
    Cost change;
    int sequence;
    Flow::Link link;
    bool operator>(const Pull& other) const {
      return std::tie(change, sequence) > std::tie(other.change, other.sequence);
    }
  };
  struct Move {
    Cost change;
    Placement placement;
  };
  struct Arrival {
    int flood = 0;
    Form form;
    /// In ops from the flood's start.
    int distance = 0;
    /// It brought another order, and not just other units.
    bool reorders = false;
  };
  enum class Outcome { gained, nothingToGain, ranOutOfMoves };

  bool floodFromEachConversion() {
    bool hasGained = false;
    int furthest = std::numeric_limits<int>::max();
    for (int index = 0; index < std::ssize(problem_.flows); ++index) {
      const Flow& flow = problem_.flows[index];
      if (problem_.conversionsOf(flow).count == 0) continue;
      llvm::SmallVector<Form, 4> forms;
      for (const Flow::Need& need : flow.needs) {
        if (need.form != flow.made) forms.push_back(need.form);
      }
      forms.push_back(flow.made);
      for (const Form& form : forms) {
        if (problem_.conversionsOf(flow).count == 0) break;
        Outcome outcome = flood(index, form, furthest);
        if (outcome != Outcome::gained && !pulls_.empty() && boldFloods_++ < mostBoldFloods &&
            flood(index, form, std::numeric_limits<int>::max(), true) == Outcome::gained) {
          outcome = Outcome::gained;
        }
        if (outcome == Outcome::ranOutOfMoves && furthest != nearby) {
          outcome = flood(index, form, nearby);
          if (outcome == Outcome::gained) furthest = nearby;
        }
        hasGained |= outcome == Outcome::gained;
      }
    }
    return hasGained;
  }

  Outcome flood(int start, const Form& form, int furthest, bool isBold = false) {
    ++flood_;
    pulls_ = {};
    reach(start, form, 0, true);
    std::vector<std::pair<int, Placement>> undo;  // The moves since the best result.
    Cost total = 0;
    Cost best = 0;
    int added = 0;
    while (!pulls_.empty() &&
           (isBold || (undo.size() < mostIdleMoves && added <= mostAddedTransposes))) {
      const Pull pull = pulls_.top();
      pulls_.pop();
      Node& node = problem_.nodes[pull.link.node];
      const int distance = reached_[node.views[pull.link.index].flow].distance + 1;
      if (distance > furthest) continue;
      std::optional<Move> move = bestMove(pull.link);
      if (!move) continue;
      if (move->change > pull.change) {
        pulls_.push({move->change, pull.sequence, pull.link});
        continue;
      }
      total += problem_.swapPlacement(node, move->placement);
      for (std::size_t i = 0; i < node.views.size(); ++i) {
        if (node.flexible->placement.forms[i] == move->placement.forms[i]) continue;
        const bool reorders =
            !haveSameOrder(node.flexible->placement.forms[i], move->placement.forms[i]);
        reach(node.views[i].flow, node.formOf(i), distance, reorders);
      }
      undo.emplace_back(pull.link.node, std::move(move->placement));
      added += move->change >= problem_.transposeOverhead();
      added -= move->change <= -problem_.transposeOverhead();
      if (total < best) {
        best = total;
        added = 0;
        undo.clear();
      }
    }
    for (auto& [node, old] : llvm::reverse(undo)) problem_.swapPlacement(problem_.nodes[node], old);
    if (best < 0) return Outcome::gained;
    return undo.size() == mostIdleMoves ? Outcome::ranOutOfMoves : Outcome::nothingToGain;
  }

  void reach(int flow, const Form& form, int distance, bool reorders) {
    const Arrival& last = reached_[flow];
    if (problem_.flows[flow].isFree || (last.flood == flood_ && (last.reorders || !reorders)))
      return;
    reached_[flow] = {flood_, form, distance, reorders};
    for (const Flow::Link& link : problem_.flows[flow].links) {
      if (const auto move = bestMove(link)) pulls_.push({move->change, ++sequence_, link});
    }
  }

  std::optional<Move> bestMove(Flow::Link link) {
    Node& node = problem_.nodes[link.node];
    const FlexibleOp& flexible = *node.flexible;
    if (flexible.caresForForm && !movesAll_) return std::nullopt;
    const FlowView& view = node.views[link.index];
    Form wanted = reached_[view.flow].form;
    for (auto& axis : wanted) axis = axis == unit ? unit : positionIn(view.axes, axis);
    const Form& has = flexible.placement.forms[link.index];
    if (flexible.isRegrouping ? haveSameOrder(has, wanted) : has == wanted) return std::nullopt;

    std::optional<Move> best;
    for (Placement& placement : flexible.toSuit(link.index, wanted)) {
      if (placement.forms == flexible.placement.forms) continue;
      const Cost change = problem_.swapPlacement(node, placement);
      problem_.swapPlacement(node, placement);
      if (!best || change < best->change) best = {change, std::move(placement)};
    }
    return best;
  }

  Problem& problem_;
  bool movesAll_ = false;
  int boldFloods_ = 0;
  int flood_ = 0;
  int sequence_ = 0;
  /// For each flow, the last flood that reached it. A flood reaches a flow once, or twice if only
  /// the second time brings a new order.
  std::vector<Arrival> reached_;
  std::priority_queue<Pull, std::vector<Pull>, std::greater<>> pulls_;
};

}  // namespace

void improve(Problem& problem) { Search(problem).run(); }

}  // namespace milane::passes
