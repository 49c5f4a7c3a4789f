// Reading and writing at the places that a tensor of indices names.
#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

Results gatherSlices(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const Term x = node[0], indices = node[1];
  node.requireFits(1);
  return x.gather(axis, fromEnd(indices, x.size(axis)));
}

Results gatherElements(const Node& node) {
  node.requireRank(1, node[0].rank(), node[0].rank());
  const int64_t axis = node[0].axis(node.integer("axis", 0));
  const Term indices = fromEnd(node[1], node[0].size(axis));
  // On the other axes, the indices may cover only the start of the data.
  std::vector<Term::Range> covered;
  for (int64_t other = 0; other < indices.rank(); ++other) {
    const int64_t size = indices.extent(other);
    if (other != axis && (size == unknownSize || size != node[0].extent(other)))
      covered.push_back({other, {}, indices.size(other)});
  }
  return node[0]
      .wide()
      .slice(covered)
      .apply(Op::gather_along_axis, {{"indices", indices}, {"axis", axis}})
      .cast(node[0].dtype());
}

/// The rows of the second input name places on the first one's axes from `first` on.
Term coordinatesIn(const Node& node, int64_t first) {
  const int64_t depth = node[1].fixedExtent(-1);
  node.require(first >= 0 && depth >= 1 && first + depth <= node[0].rank(),
               "indices of shape {} do not suit data of shape {}", shapeText(node[1].shape()),
               shapeText(node[0].shape()));
  return fromEnd(node[1], node[0].sizes(first, first + depth));
}

Results gatherByCoordinates(const Node& node) {
  const int64_t batchRank = node.integer("batch_dims", 0);
  return node[0]
      .wide()
      .apply(Op::gather_nd,
             {{"indices", coordinatesIn(node, batchRank)}, {"batch_dims", batchRank}})
      .cast(node[0].dtype());
}

Term scatter(const Node& node, Op op, const Term& indices, Arguments arguments = {}) {
  const std::string_view mode = node.choice("reduction", {"none", "add", "mul", "max", "min"});
  arguments.insert(arguments.end(), {{"data", node[0].wide()},
                                     {"indices", indices},
                                     {"updates", node[2].wide()},
                                     {"mode", mode == "none" ? "update" : mode}});
  return node.emitter().make(op, arguments).cast(node[0].dtype());
}

Results scatterElements(const Node& node) {
  const int64_t rank = node[0].rank(), axis = node[0].axis(node.integer("axis", 0));
  node.requireRank(1, rank, rank);
  const Term indices = fromEnd(node[1], node[0].size(axis));
  Shape covered = indices.shape();
  covered[axis] = node[0].extent(axis);
  if (covered == node[0].shape() && isStatic(covered))
    return scatter(node, Op::scatter_along_axis, indices, {{"axis", axis}});
  Terms coordinates;
  for (int64_t each = 0; each < rank; ++each) {
    const Term places = each == axis
                            ? indices
                            : countTo(indices.size(each)).along(each, rank).expand(indices.sizes());
    coordinates.push_back(places.unsqueeze({-1}));
  }
  return scatter(node, Op::scatter_nd, concat(coordinates, -1));
}

/// Writes each sequence's new tokens into its cache.
Results tensorScatter(const Node& node) {
  const Term cache = node[0];
  const int64_t rank = cache.rank(), axis = cache.axis(node.integer("axis", -2));
  node.requireRank(1, rank, rank);
  Term places = countTo(node[1].size(axis)).along(axis, rank);
  if (node.has(2)) places = places + node[2].along(0, rank);
  if (node.choice("mode", {"linear", "circular"}) == "circular")
    places = binary(Op::mod, places, cache.size(axis));
  return node.emitter()
      .make(Op::scatter_along_axis, {{"data", cache.wide()},
                                     {"indices", places.expand(node[1].sizes())},
                                     {"updates", node[1].wide()},
                                     {"axis", axis},
                                     {"mode", "update"}})
      .cast(cache.dtype());
}

/// A row for each.
Term placesOfNonZeros(const Term& x) {
  const Term elements = x.dtype() == boolean ? x : x.wide();
  return (x.rank() == 0 ? elements.flat() : elements).apply(Op::non_zero);
}

Results compress(const Node& node) {
  const Term kept = placesOfNonZeros(node[1]).flat();
  return node.hasAttribute("axis") ? node[0].gather(node.integer("axis"), kept)
                                   : node[0].flat().gather(0, kept);
}

Results topK(const Node& node) {
  node.ignore({"sorted"});
  const Term x = node[0].wide();
  const Term k =
      node.hasAttribute("k") ? node.emitter().integers({node.integer("k")}) : node[1].flat();
  const int64_t axis = x.axis(node.integer("axis", -1));
  Arguments order{{"axis", axis}, {"ascending", !node.flag("largest", true)}};
  if (k.knownEntries().size() == 1 && k.knownEntries().front() > 0) {
    order.insert(order.end(), {{"x", x}, {"k", k.reshape(Shape())}});
    const Terms best = node.emitter().makeAll(Op::topk, order);
    return {best[0].cast(node[0].dtype()), best[1]};
  }
  const Term indices = x.apply(Op::argsort, order).slice({{axis, {}, k}});
  const Term values = x.apply(Op::gather_along_axis, {{"indices", indices}, {"axis", axis}});
  return {values.cast(node[0].dtype()), indices};
}

}  // namespace

Operators indexingOperators() {
  static constexpr Operator all[] = {
      {"Compress", compress},
      {.name = "Gather", .convert = gatherSlices, .onlyMoves = true},
      {"GatherElements", gatherElements},
      {"GatherND", gatherByCoordinates},
      {"NonZero",
       [](const Node& n) -> Results { return placesOfNonZeros(n[0]).transpose({1, 0}); }},
      {"Scatter", scatterElements},
      {"ScatterElements", scatterElements, "No `mean`, as in ScatterND"},
      {"ScatterND",
       [](const Node& n) -> Results { return scatter(n, Op::scatter_nd, coordinatesIn(n, 0)); }},
      {"TensorScatter", tensorScatter},
      {"TopK", topK},
  };
  return all;
}

}  // namespace milane::grammar::onnx
