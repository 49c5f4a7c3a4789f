// Records and their fields are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "formats/npz/zip.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <new>
#include <type_traits>

#define ZLIB_CONST
#include <zlib.h>

#include "support/diagnostics.h"
#include "support/parallel.h"

namespace milane::runtime {
namespace {

using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

constexpr std::string_view localSignature = "PK\3\4";
constexpr std::string_view centralSignature = "PK\1\2";
constexpr std::string_view endSignature = "PK\5\6";
constexpr std::string_view end64Signature = "PK\6\6";
constexpr std::string_view locatorSignature = "PK\6\7";
constexpr std::size_t endSize = 22;
constexpr std::size_t locatorSize = 20;

constexpr uint16_t stored = 0;
constexpr uint16_t deflated = 8;
constexpr uint16_t encryptedFlag = 1;
constexpr uint16_t utf8Flag = 1 << 11;
constexpr uint16_t zip64Version = 45;
constexpr uint16_t zip64Tag = 1;
/// In a 32-bit field: the value is in the zip64 extra field.
constexpr uint32_t seeZip64 = 0xFFFFFFFF;

uint32_t crcOf(std::string_view bytes, uint32_t before = 0) {
  constexpr std::size_t pieceSize = 1 << 18;
  const auto piece = [&](std::size_t i) { return bytes.substr(i * pieceSize, pieceSize); };
  std::vector<uLong> crcs((bytes.size() + pieceSize - 1) / pieceSize);
  ir::parallelFor(std::ssize(crcs), [&](std::int64_t i) {
    crcs[i] = crc32_z(0, reinterpret_cast<const Bytef*>(piece(i).data()), piece(i).size());
  });
  uLong crc = before;
  for (std::size_t i = 0; i < crcs.size(); ++i) {
    crc = crc32_combine(crc, crcs[i], static_cast<z_off_t>(piece(i).size()));
  }
  return crc;
}

[[noreturn]] void failDamaged(const ir::Location& file, std::string_view problem) {
  ir::fail(file, ir::Code::badNpz, "the archive is damaged: {}", problem);
}

/// Takes fields off the front of some bytes, and never reads beyond them.
class Fields {
 public:
  Fields(std::string_view bytes, const ir::Location& file) : rest_(bytes), file_(file) {}

  /// The fields after the `signature` that must be at `offset`.
  Fields record(uint64_t offset, std::string_view signature) const {
    Fields fields = *this;
    fields.take(offset);
    fields.expect(signature);
    return fields;
  }

  void expect(std::string_view signature) {
    if (take(signature.size()) != signature) failDamaged(file_, "a record is not in its place");
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) failDamaged(file_, "an offset or size points beyond the data");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class Integer>
  Integer take() {
    Integer value;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::size_t left() const { return rest_.size(); }

 private:
  std::string_view rest_;
  const ir::Location& file_;
};

struct Entry {
  std::string_view name;
  uint16_t flags, method;
  uint32_t crc;
  uint64_t packedSize, size, offset;
};

/// Returns false unless `packed` unpacks to exactly `size` bytes.
bool inflateInto(std::string_view packed, std::byte* out, uint64_t size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(out);
  constexpr uint64_t mostAtOnce = std::numeric_limits<uInt>::max();
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, mostAtOnce);
    stream.avail_out = std::min<uint64_t>(size - stream.total_out, mostAtOnce);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool isWhole = status == Z_STREAM_END && stream.total_out == size;
  inflateEnd(&stream);
  return isWhole;
}

class ZipReader {
 public:
  ZipReader(std::string_view archive, const ir::Location& file)
      : archive_(archive), whole_(archive, file), file_(file) {}

  std::vector<ZipMember> members() const {
    std::vector<ZipMember> members;
    uint64_t packedBytes = 0;
    for (Fields entries(directory(), file_); entries.left() > 0;) {
      const Entry entry = takeEntry(entries);
      const std::string_view packed = packedData(entry);
      // Members that share their bytes would let a small file fill the memory.
      packedBytes += packed.size();
      if (packedBytes > archive_.size()) failDamaged(file_, "its members overlap");
      members.push_back(extract(entry, packed));
    }
    return members;
  }

 private:
  /// The last record, which only its own comment may follow.
  std::size_t findEnd() const {
    constexpr std::size_t longestComment = 0xFFFF;
    for (std::size_t comment = 0; comment <= longestComment; ++comment) {
      if (archive_.size() < endSize + comment) break;
      const std::size_t offset = archive_.size() - endSize - comment;
      if (archive_.substr(offset).starts_with(endSignature) &&
          Fields(archive_.substr(offset + endSize - 2), file_).take<uint16_t>() == comment) {
        return offset;
      }
    }
    if (archive_.starts_with(localSignature)) failDamaged(file_, "it is cut short");
    ir::fail(file_, ir::Code::badNpz, "this is not an .npz archive, as numpy.savez writes them");
  }

  std::string_view directory() const {
    std::size_t end = findEnd();
    uint64_t size = 0;
    uint64_t offset = 0;
    if (end >= locatorSize && archive_.substr(end - locatorSize).starts_with(locatorSignature)) {
      Fields locator = whole_.record(end - locatorSize, locatorSignature);
      locator.take(4);  // Disk.
      end = locator.take<uint64_t>();
      Fields fields = whole_.record(end, end64Signature);
      fields.take(36);  // Own size, versions, disks and counts.
      size = fields.take<uint64_t>();
      offset = fields.take<uint64_t>();
    } else {
      Fields fields = whole_.record(end, endSignature);
      fields.take(8);  // Disks and counts.
      size = fields.take<uint32_t>();
      offset = fields.take<uint32_t>();
    }
    if (offset > end || size != end - offset) failDamaged(file_, "its directory is misplaced");
    return archive_.substr(offset, size);
  }

  Entry takeEntry(Fields& fields) const {
    Entry entry{};
    fields.expect(centralSignature);
    fields.take(4);  // Versions.
    entry.flags = fields.take<uint16_t>();
    entry.method = fields.take<uint16_t>();
    fields.take(4);  // Time and date.
    entry.crc = fields.take<uint32_t>();
    entry.packedSize = fields.take<uint32_t>();
    entry.size = fields.take<uint32_t>();
    const auto nameSize = fields.take<uint16_t>();
    const auto extrasSize = fields.take<uint16_t>();
    const auto commentSize = fields.take<uint16_t>();
    fields.take(8);  // Disk and attributes.
    entry.offset = fields.take<uint32_t>();
    entry.name = fields.take(nameSize);
    for (Fields extras(fields.take(extrasSize), file_); extras.left() >= 4;) {
      const auto tag = extras.take<uint16_t>();
      Fields extra(extras.take(extras.take<uint16_t>()), file_);
      if (tag != zip64Tag) continue;
      for (uint64_t* field : {&entry.size, &entry.packedSize, &entry.offset}) {
        if (*field == seeZip64) *field = extra.take<uint64_t>();
      }
    }
    fields.take(commentSize);
    return entry;
  }

  std::string_view packedData(const Entry& entry) const {
    Fields fields = whole_.record(entry.offset, localSignature);
    fields.take(22);  // What the directory says too, and more reliably.
    const auto nameSize = fields.take<uint16_t>();
    const auto extrasSize = fields.take<uint16_t>();
    if (fields.take(nameSize) != entry.name) {
      failDamaged(file_, fmt::format("'{}' has another name in its own header", entry.name));
    }
    fields.take(extrasSize);
    return fields.take(entry.packedSize);
  }

  ZipMember extract(const Entry& entry, std::string_view packed) const {
    const auto require = [&](bool holds, std::string_view problem) {
      if (!holds) ir::fail(file_, ir::Code::badNpz, "'{}' {}", entry.name, problem);
    };
    constexpr uint64_t bestDeflation = 1032;
    require((entry.flags & encryptedFlag) == 0, "is encrypted");
    require(entry.method == stored || entry.method == deflated,
            fmt::format("is compressed by method {}, not stored or deflated", entry.method));
    require(entry.method == stored ? entry.size == packed.size()
                                   : entry.size / bestDeflation <= packed.size(),
            fmt::format("is damaged: {} bytes cannot hold {}", packed.size(), entry.size));

    const std::shared_ptr<std::byte[]> data(new (std::nothrow) std::byte[entry.size]);
    require(data != nullptr, fmt::format("has {} bytes, which do not fit in memory", entry.size));
    if (entry.method == stored) {
      std::memcpy(data.get(), packed.data(), packed.size());
    } else {
      require(inflateInto(packed, data.get(), entry.size), "is damaged: it does not decompress");
    }
    require(crcOf({reinterpret_cast<const char*>(data.get()), entry.size}) == entry.crc,
            "is damaged: its checksum is wrong");
    return {std::string(entry.name), data, entry.size};
  }

  std::string_view archive_;
  Fields whole_;
  const ir::Location& file_;
};

/// Integers, each as wide as its type, and strings, end to end.
template <class... Parts>
std::string joined(const Parts&... parts) {
  std::string out;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      out.append(reinterpret_cast<const char*>(&part), sizeof part);
    } else {
      out.append(part);
    }
  };
  (append(parts), ...);
  return out;
}

}  // namespace

std::vector<ZipMember> readZip(std::string_view archive, const ir::Location& file) {
  return ZipReader(archive, file).members();
}

void ZipWriter::add(std::string_view name, std::string_view head, std::string_view body) {
  constexpr uint16_t midnight = 0;
  constexpr uint16_t firstDay = 0x21;  // 1 January 1980.
  const uint64_t size = head.size() + body.size();
  const uint64_t offset = file_.size();
  const std::string common =
      joined(zip64Version, utf8Flag, stored, midnight, firstDay, crcOf(body, crcOf(head)), seeZip64,
             seeZip64, static_cast<uint16_t>(name.size()));
  const std::string localExtra = joined(zip64Tag, uint16_t{16}, size, size);
  const std::string centralExtra = joined(zip64Tag, uint16_t{24}, size, size, offset);
  const std::string noCommentDiskOrAttributes(10, '\0');

  file_.write(joined(localSignature, common, static_cast<uint16_t>(localExtra.size()), name,
                     localExtra, head));
  file_.write(body);
  directory_ +=
      joined(centralSignature, zip64Version, common, static_cast<uint16_t>(centralExtra.size()),
             noCommentDiskOrAttributes, seeZip64, name, centralExtra);
  ++count_;
}

void ZipWriter::finish() {
  constexpr uint32_t disk = 0;
  const uint64_t offset = file_.size();
  const uint64_t size = directory_.size();
  file_.write(directory_);
  // numpy knows an empty archive by its first bytes, which must be the plain end record.
  if (count_ > 0) {
    const std::string end64 =
        joined(zip64Version, zip64Version, disk, disk, count_, count_, size, offset);
    file_.write(joined(end64Signature, uint64_t{end64.size()}, end64));
    file_.write(joined(locatorSignature, disk, offset + size, /*disks*/ uint32_t{1}));
  }
  const auto count = static_cast<uint16_t>(std::min<uint64_t>(count_, 0xFFFF));
  const auto narrow = [](uint64_t x) {
    return static_cast<uint32_t>(std::min<uint64_t>(x, seeZip64));
  };
  file_.write(joined(endSignature, disk, count, count, narrow(size), narrow(offset),
                     /*comment size*/ uint16_t{0}));
}

}  // namespace milane::runtime
