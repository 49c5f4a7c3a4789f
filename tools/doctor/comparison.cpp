#include "tools/doctor/comparison.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>
#include <vector>

#include <fmt/ranges.h>

#include "ir/tensor/dtype.h"
#include "support/json_writer.h"
#include "target/sim/numbers.h"

namespace milane::probing {
namespace {

using target::sim::bitsOf;

struct Differences {
  std::vector<std::int64_t> places{};
  std::int64_t largest = 0;
  std::int64_t placeOfLargest = 0;
};

/// Floats are measured in fp16's steps, since that is what the chip computes in, and others in
/// ones.
Differences differencesBetween(const Tensor& chip, const Tensor& simulator) {
  Differences found;
  if (chip == simulator) return found;
  const bool isFloat = ir::isFloat(simulator.dtype());
  const DType whole = isFloat ? simulator.dtype() : DType::int64;
  const DType measured = isFloat ? fp16 : DType::fp64;
  const Tensor a = chip.to(whole), b = simulator.to(whole);
  const Tensor roundA = chip.to(measured), roundB = simulator.to(measured);
  const std::vector<double> integersA = isFloat ? std::vector<double>() : roundA.values<double>();
  const std::vector<double> integersB = isFloat ? std::vector<double>() : roundB.values<double>();
  const std::int64_t count = b.size();
  const std::size_t width = b.bytes().size() / std::max<std::int64_t>(count, 1);
  const std::byte* bytesA = a.bytes().data();
  const std::byte* bytesB = b.bytes().data();
  for (std::int64_t i = 0; i < count; ++i) {
    if (std::memcmp(bytesA + i * width, bytesB + i * width, width) == 0) continue;
    const std::int64_t distance =
        isFloat ? ulpBetween(bitsOf(roundA)[i], bitsOf(roundB)[i])
                : static_cast<std::int64_t>(std::min(std::abs(integersA[i] - integersB[i]), 1e18));
    if (found.places.empty() || distance > found.largest) {
      found.largest = distance;
      found.placeOfLargest = i;
    }
    found.places.push_back(i);
  }
  return found;
}

/// Spread evenly over the differences, so that they cover a table's knots, and with the largest.
std::set<std::int64_t> samplePlaces(const Differences& differences) {
  const std::size_t all = differences.places.size();
  const std::size_t taken = all <= mostSamples ? all : mostSamples - 1;
  std::set<std::int64_t> places{differences.placeOfLargest};
  for (std::size_t i = 0; i < taken; ++i) places.insert(differences.places[i * all / taken]);
  return places;
}

std::string bitsText(const Tensor& tensor, const std::set<std::int64_t>& places) {
  const Tensor halves = tensor.to(fp16);
  std::vector<std::uint16_t> bits;
  bits.reserve(places.size());
  for (const std::int64_t place : places) bits.push_back(bitsOf(halves)[place]);
  return fmt::format("{:04x}", fmt::join(bits, " "));
}

Json samplesOf(const Differences& differences, const Tensor& chip, const Tensor& simulator,
               const Tensors& inputs) {
  const std::set<std::int64_t> places = samplePlaces(differences);
  Json alike = Json::object();
  for (const auto& [name, input] : inputs) {
    if (input.shape() == chip.shape()) alike[name] = bitsText(input, places);
  }
  return {{"places", fmt::format("{}", fmt::join(places, " "))},
          {"inputs", alike},
          {"chip", bitsText(chip, places)},
          {"simulator", bitsText(simulator, places)}};
}

}  // namespace

std::int64_t ulpBetween(std::uint16_t a, std::uint16_t b) {
  const auto rank = [](std::int64_t bits) { return bits < 0x8000 ? bits : 0x7FFF - bits; };
  return std::abs(rank(a) - rank(b));
}

Outcome compareOutputs(std::span<const Port> outputs, const Tensors& chip, const Tensors& simulator,
                       const Tensors* publicInputs) {
  Json each = Json::array();
  std::vector<std::string> named;
  std::int64_t elements = 0, differing = 0, largest = 0;
  for (const Port& port : outputs) {
    const Tensor& actual = chip.at(port.name);
    const Tensor& expected = simulator.at(port.name);
    if (actual.shape() != expected.shape()) {
      return {Verdict::differs, fmt::format("output {} has the shape {}, not {}", each.size(),
                                            actual.shape(), expected.shape())};
    }
    const Differences differences = differencesBetween(actual, expected);
    elements += expected.size();
    differing += std::ssize(differences.places);
    largest = std::max(largest, differences.largest);
    each.push_back({{"elements", expected.size()},
                    {"differing", differences.places.size()},
                    {"largest_ulp", differences.largest}});
    if (publicInputs) each.back()["name"] = port.name;
    if (differences.places.empty()) continue;
    if (publicInputs)
      each.back()["samples"] = samplesOf(differences, actual, expected, *publicInputs);
    named.push_back(fmt::format("'{}': {} of {}, by up to {} ulp", port.name,
                                differences.places.size(), expected.size(), differences.largest));
  }
  const Json figures{{"elements", elements},
                     {"differing", differing},
                     {"largest_ulp", largest},
                     {"outputs", each}};
  if (differing == 0) return {.figures = figures.dump()};
  return {.verdict = Verdict::differs,
          .detail = fmt::format("{} of {} elements differ from the simulator's, by up to {} ulp",
                                differing, elements, largest),
          .figures = figures.dump(),
          .aside = outputs.size() > 1 ? fmt::format("{}", fmt::join(named, "\n")) : ""};
}

}  // namespace milane::probing
