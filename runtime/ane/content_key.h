// The name under which Apple's daemon caches a compiled program.
#pragma once

#include <filesystem>
#include <string>

namespace milane::ane {

/// A SHA-256 digest, in hexadecimal, of the name and bytes of every file under `folder`. The daemon
/// trusts the key and may not look at the files, so any change to them must change it. Throws
/// Error.
std::string contentKey(const std::filesystem::path& folder);

}  // namespace milane::ane
