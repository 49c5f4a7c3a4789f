#include "harness/numpy_files.h"

#include <zlib.h>

namespace milane::test {
namespace {

std::string little(std::uint64_t value, int width) {
  return {reinterpret_cast<const char*>(&value), static_cast<std::size_t>(width)};
}

std::string deflated(const std::string& data) {
  uLongf size = compressBound(data.size());
  std::string out(size, '\0');
  compress(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(data.data()),
           data.size());
  return out.substr(2, size - 6);  // Without zlib's own header and checksum.
}

}  // namespace

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                const std::string& fortran, int version) {
  const std::string dict =
      "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY" + little(version, 2) + little(dict.size(), version == 1 ? 2 : 4) + dict + data;
}

std::string zip(const std::string& data, int method, int listings) {
  const std::string packed = method == 0 ? data : deflated(data);
  const uLong crc = crc32(0, reinterpret_cast<const Bytef*>(data.data()), data.size());
  const std::string common = little(20, 4) + little(method, 6) + little(crc, 4) +
                             little(packed.size(), 4) + little(data.size(), 4) + little(5, 4);
  const std::string member = "PK\3\4" + common + "x.npy" + packed;
  std::string directory;
  for (int i = 0; i < listings; ++i) {
    directory += "PK\1\2" + little(20, 2) + common + std::string(14, '\0') + "x.npy";
  }
  return member + directory + "PK\5\6" + little(0, 4) + little(listings, 2) + little(listings, 2) +
         little(directory.size(), 4) + little(member.size(), 4) + little(2, 2) + "hi";
}

}  // namespace milane::test
