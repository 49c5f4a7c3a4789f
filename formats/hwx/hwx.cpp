// The layout is known from files for h13. What concerns later targets has one published source.
#include "formats/hwx/hwx.h"

#include <cstring>
#include <map>
#include <set>

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>

#include "support/diagnostics.h"

namespace milane::formats {
namespace {

using std::uint32_t;
using std::uint64_t;

enum Command : uint32_t {
  symbolsCommand = 0x2,
  threadCommand = 0x4,
  oldBindingCommand = 0x6,
  identCommand = 0x8,
  segmentCommand = 0x19,
  noteCommand = 0x31,
  bindingCommand = 0x40,
};

/// By the header's CPU subtype.
constexpr std::string_view targets[] = {"",    "h11", "", "h12", "h13", "h14",
                                        "h15", "h16", "", "h17", "h18"};
constexpr uint32_t h13Subtype = 4;

/// A named part of the file. Nothing is read but through one.
class Region {
 public:
  Region(std::string_view bytes, std::string name, const Location& location)
      : bytes_(bytes), name_(std::move(name)), location_(&location) {}

  uint64_t size() const { return bytes_.size(); }
  std::string_view bytes() const { return bytes_; }

  Region part(uint64_t offset, uint64_t count, std::string name) const {
    require(offset, count, name);
    return {bytes_.substr(offset, count), std::move(name), *location_};
  }

  void require(uint64_t offset, uint64_t count, std::string_view what) const {
    if (offset <= size() && count <= size() - offset) return;
    fail(fmt::format("has {} bytes, but {} takes {} at offset {}", size(), what, count, offset));
  }

  template <class Integer = uint32_t>
  Integer at(uint64_t offset) const {
    require(offset, sizeof(Integer), "a field");
    Integer value;
    std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

  /// Many entries can share one string, so without a limit the work could be quadratic.
  std::string_view string(uint64_t offset) const {
    constexpr std::size_t longest = 4096;
    require(offset, 1, "a name");
    const std::size_t length = bytes_.substr(offset, longest).find('\0');
    if (length == std::string_view::npos) {
      fail(fmt::format("has a name at offset {} that does not end", offset));
    }
    return bytes_.substr(offset, length);
  }

  /// A name in a field of 16 bytes, which it may fill.
  std::string_view label(uint64_t offset) const {
    require(offset, 16, "a name");
    const std::string_view field = bytes_.substr(offset, 16);
    return field.substr(0, field.find('\0'));
  }

  [[noreturn]] void fail(std::string_view problem) const {
    support::fail(*location_, Code::badHwx, "cannot read this .hwx: {} {}", name_, problem);
  }

 private:
  std::string_view bytes_;
  std::string name_;
  const Location* location_;
};

struct PortShape {
  std::vector<HwxAxis> axes;
  uint32_t typeId = 0;

  bool operator==(const PortShape&) const = default;
};

/// From `ar1;0;1;12=s192n:ar1;0;3;13=s64c:5`: an extent and a stride for each axis, then a type.
std::optional<PortShape> parseShape(llvm::StringRef text) {
  PortShape shape;
  while (text.consume_front("ar1;0;")) {
    HwxAxis& axis = shape.axes.emplace_back();
    uint64_t id = 0;
    if (text.consumeInteger(10, axis.extent) || !text.consume_front(";") ||
        text.consumeInteger(10, id) || !text.consume_front("=s") ||
        text.consumeInteger(10, axis.stride) || text.size() < 2 || text[1] != ':') {
      return std::nullopt;
    }
    axis.letter = text.front();
    text = text.drop_front(2);
  }
  if (shape.axes.empty() || text.getAsInteger(10, shape.typeId)) return std::nullopt;
  return shape;
}

/// Each holds the offset of the next.
std::vector<uint64_t> linkedTasks(const Region& text) {
  constexpr uint64_t link = 0x1c;
  std::vector<uint64_t> tasks;
  if (text.size() == 0) return tasks;
  std::set<uint64_t> seen;
  uint64_t offset = 0;
  do {
    if (!seen.insert(offset).second) {
      text.fail(fmt::format("has a list of tasks that loops back to offset {}", offset));
    }
    text.require(offset, link + 4, fmt::format("the header of task {}", tasks.size()));
    tasks.push_back(offset);
    offset = text.at(offset + link);
  } while (offset != 0);
  return tasks;
}

/// Each starts with its length. A length of 0 is padding.
std::vector<uint64_t> sizedTasks(const Region& text) {
  constexpr uint64_t alignment = 16;
  std::vector<uint64_t> tasks;
  for (uint64_t offset = alignment; offset < text.size();) {
    const uint64_t length = uint64_t{4} * ((text.at(offset) >> 16) & 0x7FF);
    text.require(offset, length, fmt::format("task {}", tasks.size()));
    if (length > 0) tasks.push_back(offset);
    offset += length > 0 ? llvm::alignTo(length, alignment) : alignment;
  }
  return tasks;
}

class HwxReader {
 public:
  explicit HwxReader(Region file) : file_(std::move(file)) {}

  Hwx read() && {
    if (!file_.bytes().starts_with(hwxMagic)) file_.fail("does not start with CE FA EF BE");
    const Region header = file_.part(0, 32, "the header");
    const Region commands = file_.part(header.size(), header.at(20), "the list of commands");
    uint64_t offset = 0;
    for (uint32_t i = 0; i < header.at(16); ++i) {
      std::string name = fmt::format("command {}", i);
      commands.require(offset, 8, name);
      const Region command = commands.part(offset, commands.at(offset + 4), std::move(name));
      if (command.size() < 8) {
        command.fail(fmt::format("has {} bytes, too few for a command", command.size()));
      }
      readCommand(command);
      offset += command.size();
    }
    if (symbolTable_) readSymbols(*symbolTable_);
    for (const Region& record : portRecords_) hwx_.ports.push_back(readPort(record));
    readTasks(header.at(8));
    return std::move(hwx_);
  }

 private:
  void readCommand(const Region& command) {
    switch (command.at(0)) {
      case segmentCommand: return readSegment(command);
      case threadCommand: return readThread(command);
      case identCommand: return readIdent(command);
      case oldBindingCommand: return bind(command, command.at(16));
      case bindingCommand: return bind(command, command.at<uint64_t>(16));
      case noteCommand:
        return file_.require(command.at<uint64_t>(24), command.at<uint64_t>(32), "a note");
      case symbolsCommand:
        if (symbolTable_) command.fail("is a second symbol table");
        symbolTable_ = command;
        return;
      default: return;  // A later compiler may have more.
    }
  }

  void bind(const Region& command, uint64_t address) {
    const std::string_view name = command.string(command.at(8));
    if (!addresses_.emplace(name, address).second) sharedNames_.insert(name);
  }

  void readSegment(const Region& command) {
    const std::string_view segment = command.label(8);
    file_.require(command.at<uint64_t>(40), command.at<uint64_t>(48),
                  fmt::format("segment {}", segment));
    for (uint64_t i = 0; i < command.at(64); ++i) {
      const Region section = command.part(72 + 80 * i, 80, fmt::format("its section {}", i));
      const std::string name = fmt::format("section {},{}", segment, section.label(0));
      const auto size = section.at<uint64_t>(40);
      file_.require(section.at(56), uint64_t{8} * section.at(60), "the relocations of " + name);
      if (segment == "__FVMLIB") {  // A port's buffer, which has no bytes in the file.
        bufferSizes_[section.at<uint64_t>(32)] = size;
      } else if (section.at(48) != 0) {
        const Region data = file_.part(section.at(48), size, name);
        if (name == "section __TEXT,__text") text_ = data;
        if (name == "section __TEXT,__const" || segment.starts_with("__KERN")) {
          hwx_.constantBytes += size;
        }
      }
    }
  }

  void readThread(const Region& command) {
    constexpr uint32_t portFlavor = 3;
    command.require(16, uint64_t{4} * command.at(12), "its list of words");
    if (command.at(8) == portFlavor) portRecords_.push_back(command);
  }

  /// The other lines are options and paths, which may name a user.
  void readIdent(const Region& command) {
    llvm::StringRef rest = llvm::StringRef(command.bytes().substr(8)).split('\0').first;
    while (!rest.empty()) {
      const auto [untrimmed, after] = rest.split('\n');
      llvm::StringRef line = untrimmed.trim();
      if (line.consume_front("-t ")) {
        hwx_.target = line.str();
      } else if (line.find("compiler") != llvm::StringRef::npos && line.front() != '-' &&
                 hwx_.compiler.empty()) {
        hwx_.compiler = line.str();
      }
      rest = after;
    }
  }

  /// Types and shapes are symbols of the form `name:t<id>=definition`.
  void readSymbols(const Region& command) {
    constexpr uint64_t entrySize = 16;
    constexpr std::uint8_t shapeKind = 0x20;
    constexpr std::uint8_t typeKind = 0x80;
    const Region table = file_.part(command.at(8), entrySize * command.at(12), "the symbol table");
    const Region strings = file_.part(command.at(16), command.at(20), "the string table");
    for (uint64_t entry = 0; entry < table.size(); entry += entrySize) {
      const auto [head, definition] = llvm::StringRef(strings.string(table.at(entry))).split('=');
      const auto [name, number] = head.rsplit(":t");
      const auto kind = table.at<std::uint8_t>(entry + 4);
      uint32_t id = 0;
      if (number.getAsInteger(10, id)) continue;
      if (kind == typeKind) typeNames_[id] = name;
      if (kind == shapeKind) {
        const std::optional<PortShape> shape = parseShape(definition);
        // Ports of two procedures may share a name, and then it tells nothing.
        std::optional<PortShape>& known = shapes_.try_emplace(name, shape).first->second;
        if (known != shape) known.reset();
      }
    }
  }

  HwxPort readPort(const Region& command) const {
    const Region words = command.part(16, uint64_t{4} * command.at(12), "a port's record");
    const auto word = [&](uint64_t index) { return words.at(4 * index); };
    const std::string_view name = command.string(word(4));
    const std::string_view symbol = command.string(word(27));
    const auto lookUp = [&](const auto& map) {
      return map.contains(symbol) ? map.find(symbol) : map.find(name);
    };

    // The symbol names its axes. The order of those in the record is inferred.
    PortShape shape{{}, word(5)};
    for (uint64_t i = 0; i < 4; ++i) {
      shape.axes.push_back({"nchw"[i], word(6 + i), words.at<uint64_t>(4 * (16 + 2 * i))});
    }
    if (word(10) > 1) shape.axes.insert(shape.axes.begin() + 2, {'d', word(10), word(24)});
    if (const auto named = lookUp(shapes_); named != shapes_.end()) {
      shape = named->second.value_or(shape);
    }

    // The record's own size may leave out the padding of the last row.
    uint64_t bytes = word(28);
    if (const auto address = lookUp(addresses_); address != addresses_.end()) {
      const auto buffer = bufferSizes_.find(address->second);
      if (buffer == bufferSizes_.end()) {
        file_.fail(fmt::format("binds the port '{}' to {:#x}, where no buffer starts", name,
                               address->second));
      }
      if (!sharedNames_.contains(address->first)) bytes = buffer->second;
    }

    const auto type = typeNames_.find(shape.typeId);
    return {.role = word(1) == 1   ? "input"
                    : word(1) == 2 ? "output"
                                   : fmt::format("role {}", word(1)),
            .procedure = std::string(command.string(word(2))),
            .name = std::string(name),
            .type = type != typeNames_.end() ? std::string(type->second)
                                             : fmt::format("type {}", shape.typeId),
            .axes = std::move(shape.axes),
            .interleave = word(26),
            .bytes = bytes};
  }

  void readTasks(uint32_t subtype) {
    if (!text_) file_.fail("has no section __TEXT,__text, which holds the tasks");
    hwx_.taskBytes = text_->size();
    const std::string_view known = subtype < std::size(targets) ? targets[subtype] : "";
    if (hwx_.target.empty())
      hwx_.target = known.empty() ? fmt::format("subtype {}", subtype) : std::string(known);
    if (subtype == h13Subtype) hwx_.tasks = linkedTasks(*text_);
    if (subtype > h13Subtype && !known.empty()) hwx_.tasks = sizedTasks(*text_);
  }

  Region file_;
  Hwx hwx_;
  std::optional<Region> text_, symbolTable_;
  std::vector<Region> portRecords_;
  std::map<std::string_view, uint64_t> addresses_;
  /// Those that are bound more than once, by several procedures.
  std::set<std::string_view> sharedNames_;
  /// By address.
  std::map<uint64_t, uint64_t> bufferSizes_;
  std::map<uint32_t, std::string_view> typeNames_;
  std::map<std::string_view, std::optional<PortShape>> shapes_;
};

}  // namespace

Hwx readHwx(std::string_view bytes, const Location& location) {
  return HwxReader({bytes, "the file", location}).read();
}

}  // namespace milane::formats
