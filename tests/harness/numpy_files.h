// numpy's files, put together without the product's writer.
#pragma once

#include <string>

namespace milane::test {

/// An .npy file. `type`, `shape` and `fortran` are Python expressions.
std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                const std::string& fortran = "False", int version = 1);

/// A zip archive without zip64, which saveNpz never writes, that holds `data` as x.npy.
std::string zip(const std::string& data, int method = 0, int listings = 1);

}  // namespace milane::test
