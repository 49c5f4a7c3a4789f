// Cutting a Diagram down to what is near one value.
#include <algorithm>
#include <map>
#include <set>

#include "support/diagnostics.h"
#include "tools/picture/diagram.h"

namespace milane::picture {
namespace {

/// Sets `isFocus` on the nodes that have the value, and returns them.
std::vector<std::size_t> focusOn(std::vector<Node>& nodes, std::string_view name) {
  std::vector<std::size_t> focus;
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto first = std::ssize(names);
    for (const Node::Result& result : nodes[i].results) names.emplace_back(result.name);
    names.insert(names.end(), nodes[i].constantNames.begin(), nodes[i].constantNames.end());
    nodes[i].isFocus = std::find(names.begin() + first, names.end(), name) != names.end();
    if (nodes[i].isFocus) focus.push_back(i);
  }
  if (!focus.empty()) return focus;
  Diagnostic problem =
      makeError({}, Code::badOption, "there is no value '{}' to draw around", name);
  problem.fix = didYouMean(name, names);
  fail(std::move(problem));
}

std::set<std::size_t> withinReach(const Diagram& whole, std::vector<std::size_t> front, int depth) {
  std::vector<std::vector<std::size_t>> neighbours(whole.nodes.size());
  for (const Edge& edge : whole.edges) {
    neighbours[edge.from].push_back(edge.to);
    neighbours[edge.to].push_back(edge.from);
  }
  std::set<std::size_t> reached(front.begin(), front.end());
  for (; depth > 0 && !front.empty(); --depth) {
    std::vector<std::size_t> next;
    for (const std::size_t node : front) {
      for (const std::size_t neighbour : neighbours[node]) {
        if (reached.insert(neighbour).second) next.push_back(neighbour);
      }
    }
    front = std::move(next);
  }
  return reached;
}

}  // namespace

Diagram neighbourhood(Diagram whole, std::string_view name, int depth) {
  const std::set<std::size_t> kept = withinReach(whole, focusOn(whole.nodes, name), depth);
  Diagram part{.title = fmt::format("{}, around {}", whole.title, name),
               .groups = std::move(whole.groups),
               .findings = std::move(whole.findings)};
  std::map<std::size_t, std::size_t> newIndex;
  for (const std::size_t node : kept) {
    newIndex[node] = part.nodes.size();
    part.nodes.push_back(std::move(whole.nodes[node]));
  }

  std::map<std::size_t, std::set<std::size_t>> hiddenSources, hiddenUsers;
  for (Edge& edge : whole.edges) {
    if (kept.contains(edge.from) && kept.contains(edge.to)) {
      part.edges.push_back({newIndex[edge.from], newIndex[edge.to], std::move(edge.label)});
    } else if (kept.contains(edge.to)) {
      hiddenSources[newIndex[edge.to]].insert(edge.from);
    } else if (kept.contains(edge.from)) {
      hiddenUsers[newIndex[edge.from]].insert(edge.to);
    }
  }
  const auto addEllipsis = [&](std::size_t beside, std::size_t count) {
    part.nodes.push_back(
        {Node::Kind::ellipsis, fmt::format("{} more", count), part.nodes[beside].group});
    return part.nodes.size() - 1;
  };
  for (const auto& [node, hidden] : hiddenSources) {
    part.edges.push_back({addEllipsis(node, hidden.size()), node});
  }
  for (const auto& [node, hidden] : hiddenUsers) {
    part.edges.push_back({node, addEllipsis(node, hidden.size())});
  }
  return part;
}

}  // namespace milane::picture
