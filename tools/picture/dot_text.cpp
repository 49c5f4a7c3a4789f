// A Diagram's look, in Graphviz's DOT language. Text from a model appears only in HTML-like labels,
// and only by way of `labelText`.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "support/printable.h"
#include "tools/picture/diagram.h"

namespace milane::picture {
namespace {

/// In characters. Longer text is cut, but for a finding's message, which is wrapped.
constexpr std::size_t widestLabel = 48;
/// A `split` may have thousands of results, and Graphviz refuses a label that is too long.
constexpr std::size_t mostLabelLines = 12;

struct Colours {
  std::string_view line, fill, background;
};
constexpr Colours plainColours{"#7a8594", "#f3f5f8", "none"};
constexpr Colours aneColours{"#2f6fba", "#dbeafc", "#f4f9ff"};
constexpr Colours cpuColours{"#4c8a3f", "#e0f1d8", "#f7fcf4"};
constexpr std::string_view inkColour = "#1c2430";
constexpr std::string_view faintColour = "#5b6675";

std::string_view colourOf(Severity severity) {
  return severity == Severity::error ? "#c62828" : "#b36200";
}

std::string labelText(std::string_view text) {
  std::string result;
  for (std::size_t count = 0; !text.empty(); ++count) {
    if (count == widestLabel) return result + "…";
    const std::string character = takePrintable(text);
    // XML has no U+FFFE or U+FFFF.
    if (character == "\xEF\xBF\xBE" || character == "\xEF\xBF\xBF") {
      result += "\xEF\xBF\xBD";
      continue;
    }
    for (const char byte : character) {
      switch (byte) {
        case '&': result += "&amp;"; break;
        case '<': result += "&lt;"; break;
        case '>': result += "&gt;"; break;
        case '"': result += "&quot;"; break;
        case '\\': result += "\\\\"; break;  // Graphviz expands `\N` and its like here too.
        default: result += byte;
      }
    }
  }
  return result;
}

/// Lines of text, one below another.
class Label {
 public:
  enum class Weight { normal, bold };

  void add(std::string_view text, int points, std::string_view colour,
           Weight weight = Weight::normal) {
    if (text.empty()) return;  // Graphviz refuses an empty element.
    const std::string escaped = labelText(text);
    rows_ += fmt::format(R"(<tr><td><font point-size="{}" color="{}">{}</font></td></tr>)", points,
                         colour, weight == Weight::bold ? "<b>" + escaped + "</b>" : escaped);
  }

  /// Calls `addOne` for the first few of `items`, and counts the rest.
  template <class Item, class AddOne>
  void addSome(const std::vector<Item>& items, const AddOne& addOne) {
    const std::size_t shown = std::min(items.size(), mostLabelLines);
    for (std::size_t i = 0; i < shown; ++i) addOne(items[i]);
    if (shown < items.size()) add(fmt::format("and {} more", items.size() - shown), 9, faintColour);
  }

  void addFindings(const std::vector<Diagnostic>& findings) {
    addSome(findings, [&](const Diagnostic& finding) {
      const std::string_view colour = colourOf(finding.severity);
      add((finding.severity == Severity::error ? "error: " : "warning: ") + finding.code, 9, colour,
          Weight::bold);
      std::string_view rest = finding.message;
      for (std::size_t line = 1; line < mostLabelLines && rest.size() > widestLabel; ++line) {
        const std::size_t space =
            std::min(rest.rfind(' ', widestLabel), rest.find(' ', widestLabel));
        if (space == std::string_view::npos) break;
        add(rest.substr(0, space), 8, colour);
        rest.remove_prefix(space + 1);
      }
      add(rest, 8, colour);
    });
  }

  std::string text() const {
    return R"(<<table border="0" cellspacing="0" cellpadding="1">)" + rows_ + "</table>>";
  }

 private:
  std::string rows_;
};

class DotWriter {
 public:
  explicit DotWriter(const Diagram& diagram) : diagram_(diagram) {
    for (std::size_t i = 0; i < diagram.nodes.size(); ++i) {
      nodesIn_[diagram.nodes[i].group].push_back(i);
    }
    for (std::size_t i = 0; i < diagram.groups.size(); ++i) {
      groupsIn_[diagram.groups[i].parent].push_back(i);
    }
  }

  std::string text() {
    Label title;
    title.add(diagram_.title, 12, inkColour, Label::Weight::bold);
    title.addFindings(diagram_.findings);
    std::string out = fmt::format(
        "digraph model {{\n"
        "graph [fontname=Helvetica, labelloc=t, nodesep=0.3, ranksep=0.25, pad=0.15, label={0}];\n"
        "node [fontname=Helvetica, shape=box, style=\"rounded,filled\", margin=\"0.12,0.04\", "
        "height=0.2];\n"
        "edge [fontname=Helvetica, fontsize=9, arrowsize=0.6, color=\"{1}\", fontcolor=\"{1}\"];\n",
        title.text(), faintColour);
    out += contents(std::nullopt, plainColours);
    for (const Edge& edge : diagram_.edges) out += edgeText(edge);
    return out + "}\n";
  }

 private:
  std::string contents(std::optional<std::size_t> group, const Colours& colours) {
    std::string out;
    for (const std::size_t node : nodesIn_[group]) out += nodeText(node, colours);
    for (const std::size_t inner : groupsIn_[group]) out += groupText(inner, colours);
    return out;
  }

  std::string groupText(std::size_t index, const Colours& outer) {
    const Group& group = diagram_.groups[index];
    const bool isBlock = group.kind == Group::Kind::block;
    const Colours& colours = isBlock                              ? outer
                             : group.kind == Group::Kind::aneStep ? aneColours
                                                                  : cpuColours;
    const std::string inside = contents(index, colours);
    if (inside.empty()) return {};
    Label title;
    title.add(group.title, 10, colours.line, Label::Weight::bold);
    title.addFindings(group.findings);
    return fmt::format(
        "subgraph cluster_{} {{\n"
        "graph [labeljust=l, style=\"rounded,{}\", color=\"{}\", fillcolor=\"{}\", label={}];\n"
        "{}}}\n",
        index, isBlock ? "dashed" : "filled", colours.line, colours.background, title.text(),
        inside);
  }

  std::string nodeText(std::size_t index, const Colours& colours) const {
    const Node& node = diagram_.nodes[index];
    Label label;
    if (node.kind == Node::Kind::ellipsis) {
      label.add(node.title, 9, faintColour);
      return fmt::format("n{} [shape=plain, style=solid, label={}];\n", index, label.text());
    }
    const bool isPort = node.kind == Node::Kind::port;
    label.add(node.title, isPort ? 9 : 11, isPort ? faintColour : inkColour, Label::Weight::bold);
    label.addSome(node.results, [&](const Node::Result& result) {
      const std::string both = result.name + ": " + result.type;
      if (both.size() <= widestLabel) return label.add(both, 10, inkColour);
      label.add(result.name, 10, inkColour);
      label.add(result.type, 10, inkColour);
    });
    label.addSome(node.constants,
                  [&](const std::string& line) { label.add(line, 9, faintColour); });
    label.addFindings(node.findings);

    const bool isMarked = !node.findings.empty();
    const std::string_view line =
        isMarked ? colourOf(std::ranges::max(node.findings, {}, &Diagnostic::severity).severity)
                 : colours.line;
    const std::string_view fill = node.isFocus ? "#fff3b0" : isPort ? "white" : colours.fill;
    return fmt::format("n{} [{}color=\"{}\", fillcolor=\"{}\", penwidth={}, label={}];\n", index,
                       isPort ? "style=filled, " : "", line, fill, isMarked ? 2 : 1, label.text());
  }

  std::string edgeText(const Edge& edge) const {
    const auto isHidden = [&](std::size_t node) {
      return diagram_.nodes[node].kind == Node::Kind::ellipsis;
    };
    std::string attributes;
    if (isHidden(edge.from) || isHidden(edge.to)) attributes = " [style=dashed]";
    if (!edge.label.empty()) attributes = fmt::format(" [label=< {} >]", labelText(edge.label));
    return fmt::format("n{} -> n{}{};\n", edge.from, edge.to, attributes);
  }

  const Diagram& diagram_;
  std::map<std::optional<std::size_t>, std::vector<std::size_t>> nodesIn_, groupsIn_;
};

}  // namespace

std::string dotText(const Diagram& diagram) { return DotWriter(diagram).text(); }

}  // namespace milane::picture
