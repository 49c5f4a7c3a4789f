#include "runtime/ane/reported_ports.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include <fmt/ranges.h>

#include "ir/spelling.h"
#include "runtime/ane/errors.h"
#include "support/limits.h"

namespace milane::ane {
namespace {

using std::int64_t;

/// No recording shows what a bool port reports, so any type of one byte will do for it.
constexpr std::pair<std::string_view, DType> typeNames[] = {
    {"Float16", fp16},       {"Float32", fp32}, {"Int32", int32},     {"Int8", DType::int8},
    {"UInt8", DType::uint8}, {"Bool", boolean}, {"Boolean", boolean},
};

constexpr const char* stateList = "LiveStateList";
/// Its entries are single numbers, with no extents or strides.
constexpr const char* parameterList = "LiveInputParamList";
constexpr const char* inputLists[] = {"LiveInputList", stateList, parameterList};
constexpr const char* outputLists[] = {"LiveOutputList"};

/// The keys under which inputs, or outputs, are described.
struct PortKeys {
  const char* symbols;
  const char* indices;
  /// Any of them may be absent.
  std::span<const char* const> lists;
};
constexpr PortKeys inputKeys{"kANEFModelInputSymbolsArrayKey", "ANEFModelInputSymbolIndexArray",
                             inputLists};
constexpr PortKeys outputKeys{"kANEFModelOutputSymbolsArrayKey", "ANEFModelOutputSymbolIndexArray",
                              outputLists};

std::string milName(std::string symbol) {
  constexpr std::string_view suffix = "@output";
  if (symbol.ends_with(suffix)) symbol.resize(symbol.size() - suffix.size());
  return ir::unspelled(symbol);
}

/// No two elements overlap, and all are aligned and inside `bytes`. The axes may nest in any
/// order, and the stride of an axis of size 1 may be anything.
bool isSound(const target::PortLayout& layout) {
  const int64_t planes = (layout.channels + layout.interleave - 1) / layout.interleave;
  std::pair<int64_t, int64_t> axes[] = {{layout.rowStride, layout.height},
                                        {layout.depthStride, layout.depth},
                                        {layout.planeStride, planes},
                                        {layout.batchStride, layout.batches}};
  std::ranges::sort(axes);
  int64_t span = ir::multiplySizes(layout.width, layout.interleave * layout.elementSize);
  for (const auto& [stride, size] : axes) {
    if (size == 1) continue;
    if (stride < span || stride % layout.elementSize != 0) return false;
    span = ir::addSizes(span, ir::multiplySizes(size - 1, stride));
  }
  return span <= layout.bytes && layout.bytes <= limits::elements;
}

class AttributeReader {
 public:
  AttributeReader(const Foundation& foundation, Id attributes, const Location& location)
      : foundation_(foundation),
        location_(location),
        attributes_(attributes),
        description_(foundation.entry(attributes, "ANEFModelDescription")) {}

  std::vector<ReportedProcedure> read() const {
    const std::vector<Id> statuses = list(attributes_, "NetworkStatusList");
    const std::vector<Id> entries = list(description_, "ANEFModelProcedures");
    Id ids = foundation_.entry(description_, "kANEFModelProcedureNameToIDMapKey");
    const auto idOf = [&](Id entry) { return integer(entry, "ANEFModelProcedureID", 0); };
    std::vector<ReportedProcedure> procedures;
    for (Id status : statuses) {
      const std::string name = text(status, "Name");
      // Ids need not follow the order of the names.
      const auto id = foundation_.integer(foundation_.entry(ids, name.c_str()));
      const auto entry =
          entries.size() == 1 ? entries.begin() : std::ranges::find(entries, id.value_or(-1), idOf);
      if (entry == entries.end()) lacks(fmt::format("entry for '{}' in ANEFModelProcedures", name));
      procedures.push_back({name, idOf(*entry), ports(inputKeys, *entry, status),
                            ports(outputKeys, *entry, status)});
    }
    return procedures;
  }

 private:
  /// Procedures may share names, so only this one's own symbols are looked at.
  std::vector<ReportedPort> ports(const PortKeys& keys, Id procedure, Id status) const {
    std::map<std::string, std::pair<Id, const char*>> described;
    for (const char* key : keys.lists) {
      if (!foundation_.entry(status, key)) continue;
      for (Id tensor : list(status, key)) {
        for (const char* field : {"Name", "Symbol"}) {
          if (const auto name = foundation_.text(foundation_.entry(tensor, field)))
            described.try_emplace(milName(*name), tensor, key);
        }
      }
    }
    const std::vector<Id> symbols = list(description_, keys.symbols);
    std::vector<ReportedPort> found;
    for (Id number : list(procedure, keys.indices)) {
      const int64_t index = foundation_.integer(number).value_or(-1);
      const auto symbol = index >= 0 && index < std::ssize(symbols)
                              ? foundation_.text(symbols[index])
                              : std::nullopt;
      if (!symbol) lacks(fmt::format("symbol {} in {}", index, keys.symbols));
      const std::string name = milName(*symbol);
      const auto entry = described.find(name);
      if (entry == described.end())
        lacks(fmt::format("entry for '{}' in {}", name, fmt::join(keys.lists, " or ")));
      const auto [tensor, key] = entry->second;
      const DType dtype = typeOf(name, tensor);
      const int64_t size = ir::byteSize(dtype, 1);
      found.push_back({name, index, dtype,
                       key == parameterList ? target::PortLayout{.elementSize = size, .bytes = size}
                                            : layoutOf(name, tensor, size),
                       key == stateList});
    }
    return found;
  }

  DType typeOf(const std::string& name, Id tensor) const {
    const std::string typeName = text(tensor, "Type");
    const auto* type =
        std::ranges::find(typeNames, typeName, [](const auto& entry) { return entry.first; });
    if (type == std::end(typeNames)) {
      failDevice(location_, "the loaded model gives '{}' the type {}, which milane does not know",
                 name, typeName);
    }
    return type->second;
  }

  target::PortLayout layoutOf(const std::string& name, Id tensor, int64_t elementSize) const {
    // No working program reads these two, so they may be absent.
    const auto optional = [&](const char* key, int64_t least) {
      return foundation_.entry(tensor, key) ? integer(tensor, key, least) : least;
    };
    target::PortLayout layout{.batches = integer(tensor, "Batches", 1),
                              .channels = integer(tensor, "Channels", 1),
                              .depth = integer(tensor, "Depth", 1),
                              .height = integer(tensor, "Height", 1),
                              .width = integer(tensor, "Width", 1),
                              .batchStride = integer(tensor, "BatchStride", 0),
                              .planeStride = integer(tensor, "PlaneStride", 0),
                              .depthStride = optional("DepthStride", 0),
                              .rowStride = integer(tensor, "RowStride", 0),
                              .interleave = optional("Interleave", 1),
                              .elementSize = elementSize};
    layout.bytes = ir::multiplySizes(layout.batches, layout.batchStride);
    if (!isSound(layout)) {
      failDevice(location_,
                 "the loaded model gives '{}' the NCDHW extents {}, which do not fit its byte "
                 "strides {} at interleave {}",
                 name, ir::shapeText(layout.extents()),
                 ir::intsText(Shape{layout.batchStride, layout.planeStride, layout.depthStride,
                                    layout.rowStride, layout.elementSize}),
                 layout.interleave);
    }
    return layout;
  }

  std::vector<Id> list(Id dictionary, const char* key) const {
    auto elements = foundation_.elements(foundation_.entry(dictionary, key));
    if (!elements) lacks(fmt::format("array {}", key));
    return std::move(*elements);
  }

  std::string text(Id dictionary, const char* key) const {
    auto value = foundation_.text(foundation_.entry(dictionary, key));
    if (!value) lacks(fmt::format("string {}", key));
    return std::move(*value);
  }

  int64_t integer(Id dictionary, const char* key, int64_t least) const {
    const auto value = foundation_.integer(foundation_.entry(dictionary, key));
    if (!value) lacks(fmt::format("number {}", key));
    if (*value < least || *value > limits::elements) {
      failDevice(location_, "the loaded model's {} is {}, which is out of range", key, *value);
    }
    return *value;
  }

  [[noreturn]] void lacks(std::string_view what) const {
    failDevice(location_, "the loaded model's attributes have no {}", what);
  }

  const Foundation& foundation_;
  const Location& location_;
  Id attributes_;
  Id description_;
};

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

std::vector<ReportedProcedure> readProcedures(const Foundation& foundation, Id attributes,
                                              const Location& location) {
  return AttributeReader(foundation, attributes, location).read();
}

void requireSameTensor(const ReportedPort& reported, const Port& port, const Location& location) {
  if (reported.isState != port.isState) {
    failDevice(location, "'{}' should be {} state, but the loaded model says otherwise", port.name,
               port.isState ? "a" : "no");
  }
  const bool sameType =
      port.dtype == boolean ? reported.layout.elementSize == 1 : reported.dtype == port.dtype;
  // Which axes a tensor of rank 1 or 3 takes is not recorded, and axes of size 1 move no element.
  if (sameType && squeezed(reported.layout.extents()) == squeezed(port.shape)) return;
  failDevice(location, "'{}' should be {} {}, but the loaded model has {} with NCDHW extents {}",
             port.name, port.dtype, ir::shapeText(port.shape), reported.dtype,
             ir::shapeText(reported.layout.extents()));
}

}  // namespace milane::ane
