// The layout has one published source, and has not been checked on a real file.
#include "formats/e5/e5.h"

#include <algorithm>
#include <cstring>

#include <e5_generated.h>
#include <fmt/format.h>

#include "formats/e5/recognition.h"
#include "support/diagnostics.h"
#include "support/printable.h"

namespace milane::formats {
namespace {

using E5Numbers = flatbuffers::Vector<std::uint64_t>;

constexpr std::string_view recordedE5Version = "0.2";

template <class Element>
std::uint32_t e5CountOf(const flatbuffers::Vector<Element>* vector) {
  return vector ? vector->size() : 0;
}

std::string_view e5ViewOf(const flatbuffers::String* string) {
  return string ? std::string_view(string->c_str(), string->size()) : std::string_view();
}

/// A FlatBuffer whose root is a `Root`, if the verifier says so.
template <class Root>
class VerifiedBuffer {
 public:
  VerifiedBuffer(std::string_view bytes, bool hasSizePrefix) {
    const auto* start = reinterpret_cast<const std::uint8_t*>(bytes.data());
    // Fields are aligned from the buffer's start, and a nested one may start anywhere.
    if (reinterpret_cast<std::uintptr_t>(start) % sizeof(std::uint64_t) != 0) {
      copy_.resize(bytes.size() / sizeof(std::uint64_t) + 1);
      std::memcpy(copy_.data(), start, bytes.size());
      start = reinterpret_cast<const std::uint8_t*>(copy_.data());
    }
    constexpr flatbuffers::uoffset_t deepest = 8;
    flatbuffers::Verifier verifier(start, bytes.size(), deepest,
                                   static_cast<flatbuffers::uoffset_t>(bytes.size()));
    if (!hasSizePrefix) {
      if (verifier.VerifyBuffer<Root>(nullptr)) root_ = flatbuffers::GetRoot<Root>(start);
    } else if (verifier.VerifySizePrefixedBuffer<Root>(nullptr)) {
      root_ = flatbuffers::GetSizePrefixedRoot<Root>(start);
    }
  }
  VerifiedBuffer(VerifiedBuffer&&) noexcept = default;

  /// Null if the verifier refused it.
  const Root* root() const { return root_; }
  const Root* operator->() const { return root_; }

 private:
  std::vector<std::uint64_t> copy_;
  const Root* root_ = nullptr;
};

std::string e5TypeName(const e5::ElementType& type) {
  const std::pair<int, std::uint32_t> code{type.family(), type.size_code()};
  if (code == std::pair(4, 3U)) return "fp16";
  if (code == std::pair(4, 6U)) return "fp32";
  if (code == std::pair(1, 6U)) return "int32";
  return fmt::format("type ({}, {})", code.first, code.second);
}

std::string e5BackEndName(e5::Opcode opcode) {
  switch (opcode) {
    case e5::Opcode::ane: return "ANE";
    case e5::Opcode::espresso: return "CPU (Espresso)";
    case e5::Opcode::cast: return "cast";
    case e5::Opcode::bnns: return "CPU (BNNS)";
    default: return fmt::format("opcode {}", static_cast<std::uint32_t>(opcode));
  }
}

class E5Reader {
 public:
  E5Reader(std::string_view bytes, const Location& location)
      : bytes_(bytes), location_(location), allowance_(readsPerByte * bytes.size()) {}

  E5 read() {
    if (bytes_.size() >= static_cast<std::size_t>(FLATBUFFERS_MAX_BUFFER_SIZE)) {
      refuse(fmt::format("the file has {} bytes, but a FlatBuffer is below 2 GiB", bytes_.size()));
    }
    const VerifiedBuffer<e5::File> file(bytes_, false);
    if (!file.root()) {
      refuse(
          fmt::format("the file's {} bytes fail the FlatBuffers verifier: it is cut short, "
                      "damaged, or no E5 file",
                      bytes_.size()));
    }
    readHeader(file->header());
    readSections(*file.root());
    if (!file->symbol_table()) refuse("the file has no symbol table");
    symbols_ = file->symbol_table()->symbols();
    // A symbol that no function uses is checked too.
    for (std::uint32_t index = 0; index < e5CountOf(symbols_); ++index) readSymbol(index);
    return std::move(e5_);
  }

 private:
  /// Symbols may share a body, and lists may repeat a symbol. Each reading of one counts.
  static constexpr std::uint64_t readsPerByte = 256;

  struct Section {
    std::uint64_t size = 0;
    std::optional<std::string_view> data{};
  };

  [[noreturn]] void refuse(std::string problem) const {
    if (!e5_.version.empty() && e5_.version != recordedE5Version) {
      problem += fmt::format("; the file has version {}, and only {} is on record", e5_.version,
                             recordedE5Version);
    }
    fail(location_, Code::badE5, "{}", problem);
  }

  [[noreturn]] void refuseSymbol(std::uint32_t index, std::string_view problem) const {
    constexpr std::size_t mostShown = 60;
    const std::string_view name = e5ViewOf(symbols_->Get(index)->name()).substr(0, mostShown);
    refuse(fmt::format("symbol {}, '{}', {}", index, printable(name), problem));
  }

  void spend(std::uint64_t bytes) {
    if (bytes > allowance_) {
      fail(location_, Code::limitExceeded,
           "the file refers to its own parts so often that they come to over {} times its size",
           readsPerByte);
    }
    allowance_ -= bytes;
  }

  std::string copyOf(const flatbuffers::String* string) {
    spend(sizeof(std::string) + e5ViewOf(string).size());
    return std::string(e5ViewOf(string));
  }

  /// The verifier does not check that the elements are aligned.
  std::vector<std::uint64_t> copyOf(const E5Numbers* numbers) {
    const std::size_t bytes = e5CountOf(numbers) * sizeof(std::uint64_t);
    spend(bytes);
    std::vector<std::uint64_t> copy(e5CountOf(numbers));
    if (bytes > 0) std::memcpy(copy.data(), numbers->Data(), bytes);
    return copy;
  }

  void readHeader(const e5::Header* header) {
    if (!header) refuse("the file has no header");
    if (header->magic() != e5Magic) {
      refuse(fmt::format("an E5 file has the magic number {:#x}, but this has {:#x}", e5Magic,
                         header->magic()));
    }
    e5_.version = fmt::format("{}.{}", header->major_version(), header->minor_version());
    e5_.target = header->target();
  }

  void readSections(const e5::File& file) {
    for (std::uint32_t index = 0; index < e5CountOf(file.sections()); ++index) {
      const e5::Section& section = *file.sections()->Get(index);
      if (e5ViewOf(section.name()) == "__sym_desc__") descriptors_ = index;
      sections_.push_back({.size = section.byte_count()});
      if (section.has_data() == 0) continue;
      if (section.payload() >= e5CountOf(file.payloads())) {
        refuse(fmt::format("section {} is in payload {}, but the file has {}", index,
                           section.payload(), e5CountOf(file.payloads())));
      }
      const auto* data = file.payloads()->Get(section.payload())->bytes();
      if (e5CountOf(data) != section.byte_count()) {
        refuse(fmt::format("section {} has {} bytes, but its payload has {}", index,
                           section.byte_count(), e5CountOf(data)));
      }
      sections_.back().data.emplace(data ? reinterpret_cast<const char*>(data->Data()) : "",
                                    e5CountOf(data));
    }
  }

  const e5::Symbol& symbolAt(std::uint32_t index) const {
    const e5::Symbol& symbol = *symbols_->Get(index);
    if (symbol.section() >= sections_.size()) {
      refuseSymbol(index, fmt::format("is in section {}, but the file has {}", symbol.section(),
                                      sections_.size()));
    }
    if (const std::uint64_t size = sections_[symbol.section()].size; symbol.offset() > size) {
      refuseSymbol(index, fmt::format("is at offset {}, but its section has {} bytes",
                                      symbol.offset(), size));
    }
    return symbol;
  }

  /// The index `target`, which the symbol `user` takes for one of `kind`.
  std::uint32_t follow(std::uint32_t user, std::uint64_t target, e5::SymbolKind kind) const {
    if (target >= symbols_->size()) {
      refuseSymbol(
          user, fmt::format("refers to symbol {}, but the file has {}", target, symbols_->size()));
    }
    const auto index = static_cast<std::uint32_t>(target);
    if (symbols_->Get(index)->kind() != kind) {
      refuseSymbol(user, fmt::format("refers to symbol {}, which is not of the kind '{}'", target,
                                     e5::EnumNameSymbolKind(kind)));
    }
    return index;
  }

  /// The buffer at `offset` in `section`, which is the `what` of the symbol `owner`.
  template <class Root>
  VerifiedBuffer<Root> nested(std::uint32_t owner, std::string_view what, std::uint32_t section,
                              std::uint64_t offset) {
    const std::optional<std::string_view> data = sections_[section].data;
    if (!data) {
      refuseSymbol(owner,
                   fmt::format("has its {} in section {}, which has no data", what, section));
    }
    const std::string_view rest = data->substr(std::min<std::uint64_t>(offset, data->size()));
    std::uint32_t length = 0;
    if (rest.size() >= sizeof length) std::memcpy(&length, rest.data(), sizeof length);
    const std::uint64_t size = std::uint64_t{length} + sizeof length;
    if (size > rest.size()) {
      refuseSymbol(owner,
                   fmt::format("has a {} of {} bytes at offset {}, but section {} ends at {}", what,
                               size, offset, section, data->size()));
    }
    spend(size);
    VerifiedBuffer<Root> buffer(rest.substr(0, size), true);
    if (!buffer.root()) {
      refuseSymbol(owner, fmt::format("has a {} that fails the FlatBuffers verifier", what));
    }
    return buffer;
  }

  template <class Root>
  VerifiedBuffer<Root> bodyOf(std::uint32_t index) {
    const e5::Symbol& symbol = symbolAt(index);
    return nested<Root>(index, "body", symbol.section(), symbol.offset());
  }

  void readSymbol(std::uint32_t index) {
    const e5::Symbol& symbol = symbolAt(index);
    if (symbol.kind() == e5::SymbolKind::function) {
      e5_.functions.push_back(readFunction(index));
    } else if (symbol.kind() == e5::SymbolKind::operand) {
      readOperand(index);
    } else if (symbol.kind() == e5::SymbolKind::operation) {
      readOperation(index);
    } else if (e5ViewOf(symbol.name()) == "build_info") {
      const auto info = bodyOf<e5::BuildInfo>(index);
      for (std::uint32_t i = 0; i < e5CountOf(info->facts()); ++i) {
        const e5::Fact& fact = *info->facts()->Get(i);
        e5_.buildInfo.emplace_back(copyOf(fact.key()), copyOf(fact.value()));
      }
    } else if (symbol.kind() == e5::SymbolKind::attributes) {
      bodyOf<e5::Opaque>(index);
    }
  }

  E5Port readOperand(std::uint32_t index) {
    const e5::Symbol& symbol = symbolAt(index);
    if (!descriptors_) refuseSymbol(index, "is an operand, but no section is '__sym_desc__'");
    const auto descriptor =
        nested<e5::Descriptor>(index, "descriptor", *descriptors_, symbol.descriptor_offset());
    spend(sizeof(E5Port));
    E5Port port{.name = copyOf(symbol.name())};
    if (const e5::Layout kind = descriptor->layout_type(); kind != e5::Layout::tensor) {
      port.type =
          kind == e5::Layout::surface ? "surface" : fmt::format("kind {}", static_cast<int>(kind));
      return port;
    }
    const e5::TensorLayout* layout = descriptor->layout_as_tensor();
    if (!layout || !layout->type()) refuseSymbol(index, "is a tensor with no type");
    if (e5CountOf(layout->shape()) != e5CountOf(layout->byte_strides())) {
      refuseSymbol(index, fmt::format("has rank {}, but {}", e5CountOf(layout->shape()),
                                      countOf(e5CountOf(layout->byte_strides()), "stride")));
    }
    port.type = e5TypeName(*layout->type());
    port.tensor = {copyOf(layout->shape()), copyOf(layout->byte_strides()), layout->byte_count()};
    return port;
  }

  /// `lists` is a function, a block or a frame of the symbol `user`.
  template <class Lists>
  std::vector<E5Port> readPorts(std::uint32_t user, const Lists& lists) {
    std::vector<E5Port> ports;
    const auto add = [&](const char* role, const E5Numbers* list) {
      for (const std::uint64_t target : copyOf(list)) {
        ports.push_back(readOperand(follow(user, target, e5::SymbolKind::operand)));
        ports.back().role = role;
      }
    };
    add("input", lists.inputs());
    add("output", lists.outputs());
    add("in-out", lists.in_outs());
    return ports;
  }

  E5Operation readOperation(std::uint32_t index) {
    const auto body = bodyOf<e5::Operation>(index);
    const e5::Frame* frame = body->frame();
    if (!frame) refuseSymbol(index, "is an operation with no frame");
    spend(sizeof(E5Operation));
    E5Operation operation{.name = copyOf(symbolAt(index).name()),
                          .backEnd = e5BackEndName(body->opcode()),
                          .ports = readPorts(index, *frame)};
    const std::uint32_t attributes = follow(index, frame->attributes(), e5::SymbolKind::attributes);
    const auto takeProgram = [&](const auto& from) {
      operation.path = copyOf(from->path());
      operation.entry = copyOf(from->entry());
    };
    if (body->opcode() == e5::Opcode::ane || body->opcode() == e5::Opcode::espresso) {
      takeProgram(bodyOf<e5::ProgramAttributes>(attributes));
    } else if (body->opcode() == e5::Opcode::bnns &&
               bodyOf<e5::BnnsForm>(attributes)->form() == 2) {
      takeProgram(bodyOf<e5::BnnsAttributes>(attributes));
    }
    return operation;
  }

  E5Function readFunction(std::uint32_t index) {
    const auto body = bodyOf<e5::Function>(index);
    E5Function function{.name = copyOf(symbolAt(index).name()),
                        .ports = readPorts(index, *body.root())};
    for (std::uint32_t i = 0; i < e5CountOf(body->blocks()); ++i) {
      const e5::Block& block = *body->blocks()->Get(i);
      readPorts(index, block);
      std::vector<E5Operation>& operations = function.blocks.emplace_back();
      for (const std::uint64_t target : copyOf(block.operations())) {
        operations.push_back(readOperation(follow(index, target, e5::SymbolKind::operation)));
      }
    }
    return function;
  }

  std::string_view bytes_;
  const Location& location_;
  std::uint64_t allowance_;
  E5 e5_;
  std::vector<Section> sections_;
  std::optional<std::uint32_t> descriptors_;
  const flatbuffers::Vector<flatbuffers::Offset<e5::Symbol>>* symbols_ = nullptr;
};

}  // namespace

E5 readE5(std::string_view bytes, const Location& location) {
  return E5Reader(bytes, location).read();
}

}  // namespace milane::formats
