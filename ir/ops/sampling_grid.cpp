#include "ir/ops/sampling_grid.h"

#include <algorithm>

namespace milane::ir {
namespace {

// Each grid divides once, and last, so that a sample on a pixel or halfway between two is exact.

double fromFirstPixel(double index, double count, double last) {
  return index * (last + 1) / count;
}

double endToEnd(double index, double count, double last) {
  return count == 1 ? 0 : index * last / (count - 1);
}

double endToEndOrCentre(double index, double count, double last) {
  return count == 1 ? last / 2 : endToEnd(index, count, last);
}

double cellsBetweenCentres(double index, double count, double last) {
  return (index + 0.5) * std::max(last, 1.0) / count;
}

double cellsBetweenEdges(double index, double count, double last) {
  return ((index + 0.5) * (last + 1) - count / 2) / count;
}

struct NamedGrid {
  std::string_view name;
  Grid grid;
};

constexpr NamedGrid grids[] = {
    {"DEFAULT", fromFirstPixel},
    {"STRICT_ALIGN_CORNERS", endToEnd},
    {"ALIGN_CORNERS", endToEndOrCentre},
    {"OFFSET_CORNERS", cellsBetweenCentres},
    {"UNALIGN_CORNERS", cellsBetweenEdges},
};

}  // namespace

Param samplingMode() {
  std::vector<std::string_view> names(std::size(grids));
  std::ranges::transform(grids, names.begin(), &NamedGrid::name);
  return choice("sampling_mode", std::move(names)).byDefault("DEFAULT");
}

Grid gridNamed(std::string_view mode) {
  return std::ranges::find(grids, mode, &NamedGrid::name)->grid;
}

Type withImageSize(const Call& call, std::string_view height, std::string_view width) {
  call.requireAtLeast(height, 1);
  call.requireAtLeast(width, 1);
  Type result = call.type("x");
  result.shape[result.rank() - 2] = call.integer(height);
  result.shape.back() = call.integer(width);
  return result;
}

Type sampledFromX(const Call& call, Type result) {
  if (std::ranges::count(call.shape("x"), 0) > 0 && elementCount(result.shape) > 0) {
    call.fail("x", Code::shapeMismatch,
              "a result of shape {} needs pixels to sample, but 'x' has shape {}",
              shapeText(result.shape), shapeText(call.shape("x")));
  }
  return result;
}

}  // namespace milane::ir
