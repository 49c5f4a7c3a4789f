#include "grammar/package/outline.h"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

namespace milane::grammar {

std::string quoteName(std::string_view name) {
  constexpr std::size_t longest = 60;
  std::string shown(name.substr(0, longest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return fmt::format("'{}{}'", shown, name.size() > longest ? "..." : "");
}

Outline::Outline(std::string name, const proto::Program& program) {
  text_ = program.attributes().empty() ? "the program\n\n" : "the program\n\n\n";
  std::vector<const proto::NamedFunction*> functions;
  for (const proto::NamedFunction& function : program.functions()) functions.push_back(&function);
  std::ranges::stable_sort(functions, [](auto* a, auto* b) { return a->name() < b->name(); });
  for (const proto::NamedFunction* named : functions) {
    const std::string function = "function " + quoteName(named->name());
    addLine(named, function);
    if (const proto::Block* body = formats::bodyOf(named->function())) {
      addBlock(*body, function, formats::Classification::in(*body).op);
    }
  }
  source_ = std::make_shared<Source>(std::move(name), std::move(text_));
}

void Outline::addLine(const void* subject, std::string_view words) {
  lines_[subject] = {nullptr, static_cast<std::uint32_t>(text_.size()),
                     static_cast<std::uint32_t>(words.size())};
  text_.append(words).append("\n");
}

void Outline::addBlock(const proto::Block& block, const std::string& function,
                       const proto::Operation* leftOut) {
  for (const proto::Operation& op : block.ops()) {
    if (&op == leftOut) continue;
    const std::string result =
        op.results().empty() ? "" : " that gives " + quoteName(op.results(0).name());
    addLine(&op, fmt::format("the op {}{}, in {}", quoteName(op.type()), result, function));
    for (const proto::Block& nested : op.blocks()) {
      text_ += '\n';
      addBlock(nested, function, nullptr);
    }
  }
  addLine(&block, "the outputs, in " + function);
}

Location Outline::locate(const void* subject) const {
  Location location = lines_.lookup(subject);
  location.source = source_;
  return location;
}

}  // namespace milane::grammar
