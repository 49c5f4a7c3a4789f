#include "ir/tensor/dtype.h"

#include <cfloat>
#include <cmath>
#include <iterator>

namespace milane {
namespace {

struct Facts {
  std::string_view name;
  int bits;
  double highestFloat = 0;
};

// In the order of DType.
constexpr Facts facts[] = {
    {"bool", 8},           {"int4", 4},           {"int8", 8},
    {"int16", 16},         {"int32", 32},         {"int64", 64},
    {"uint1", 1},          {"uint2", 2},          {"uint3", 3},
    {"uint4", 4},          {"uint6", 6},          {"uint8", 8},
    {"uint16", 16},        {"uint32", 32},        {"uint64", 64},
    {"fp8e4m3fn", 8, 448}, {"fp8e5m2", 8, 57344}, {"bf16", 16, 0x1.fep+127},
    {"fp16", 16, 65504},   {"fp32", 32, FLT_MAX}, {"fp64", 64, DBL_MAX},
    {"string", 0},
};
static_assert(std::size(facts) == static_cast<std::size_t>(DType::string) + 1);

const Facts& factsOf(DType dtype) { return facts[static_cast<std::size_t>(dtype)]; }

}  // namespace

std::string_view toString(DType dtype) { return factsOf(dtype).name; }

namespace ir {

int bitWidth(DType dtype) { return factsOf(dtype).bits; }

double lowestValue(DType dtype) {
  if (isFloat(dtype)) return -highestValue(dtype);
  return isSignedInteger(dtype) ? -std::ldexp(1.0, bitWidth(dtype) - 1) : 0;
}

double highestValue(DType dtype) {
  if (isFloat(dtype)) return factsOf(dtype).highestFloat;
  if (dtype == DType::boolean) return 1;
  return std::ldexp(1.0, bitWidth(dtype) - (isSignedInteger(dtype) ? 1 : 0)) - 1;
}

std::optional<DType> parseDType(std::string_view name) {
  for (const Facts& entry : facts) {
    if (entry.name == name) return static_cast<DType>(&entry - facts);
  }
  return std::nullopt;
}

std::vector<std::string_view> DTypeSet::names() const {
  std::vector<std::string_view> result;
  for (const Facts& entry : facts) {
    if (contains(static_cast<DType>(&entry - facts))) result.push_back(entry.name);
  }
  return result;
}

}  // namespace ir
}  // namespace milane
