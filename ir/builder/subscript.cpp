// `x[...]` as a `slice_by_index`.
#include <algorithm>
#include <limits>

#include "ir/builder/graph_builder.h"
#include "support/diagnostics.h"

namespace milane::ir {
namespace {

/// One entry for each axis, none of which is an Ellipsis.
std::vector<Subscript::Entry> spellOut(std::vector<Subscript::Entry> entries, const Shape& shape,
                                       const Location& location) {
  const auto isEllipsis = [](const auto& entry) { return std::holds_alternative<Ellipsis>(entry); };
  const int64_t ellipses = std::ranges::count_if(entries, isEllipsis);
  const int64_t given = std::ssize(entries) - ellipses;
  if (ellipses > 1) {
    fail(location, Code::argumentValue, "a subscript may have one Ellipsis, but has {}", ellipses);
  }
  if (given > rankOf(shape)) {
    fail(location, Code::shapeMismatch, "the subscript names {}, but the shape is {}",
         countOf(given, "axis", "axes"), shapeText(shape));
  }
  auto gap = std::ranges::find_if(entries, isEllipsis);
  if (gap != entries.end()) gap = entries.erase(gap);
  entries.insert(gap, rankOf(shape) - given, Slice{});
  return entries;
}

/// A bound beyond the axis means its end, however far beyond it is.
int64_t boundAsInt32(std::optional<int64_t> bound) {
  constexpr int64_t most = std::numeric_limits<std::int32_t>::max();
  return std::clamp(bound.value_or(0), -most, most);
}

/// Leaves out an argument that says no more than its default.
Argument unlessAll(int64_t usual, const Shape& entries) {
  return std::ranges::count(entries, usual) == std::ssize(entries) ? Argument() : Argument(entries);
}

}  // namespace

GraphBuilder::Handle GraphBuilder::subscript(const Handle& x, const Subscript& subscript) {
  const Location location = locate(subscript.where_);
  const Shape& shape = own(x, location).shape();
  Shape begin, end, stride, beginMask, endMask, squeezeMask;
  for (const Subscript::Entry& entry : spellOut(subscript.entries_, shape, location)) {
    const auto* index = std::get_if<int64_t>(&entry);
    Slice slice = index ? Slice{*index} : std::get<Slice>(entry);
    if (index && *index != -1) slice.end = boundAsInt32(*index) + 1;
    begin.push_back(boundAsInt32(slice.begin));
    end.push_back(boundAsInt32(slice.end));
    stride.push_back(slice.step);
    beginMask.push_back(!slice.begin);
    endMask.push_back(!slice.end);
    squeezeMask.push_back(index != nullptr);
  }
  if (shape.empty()) return x;
  return op("slice_by_index",
            {{"x", x},
             {"begin", begin},
             {"end", end},
             {"stride", unlessAll(1, stride)},
             {"begin_mask", unlessAll(0, beginMask)},
             {"end_mask", unlessAll(0, endMask)},
             {"squeeze_mask", unlessAll(0, squeezeMask)}},
            subscript.where_)
      .front();
}

}  // namespace milane::ir
