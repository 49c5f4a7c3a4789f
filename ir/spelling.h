// Ports whose names MIL cannot spell, such as ONNX's `input.1` or `state`.
//
// In memory a port has its own name. In text and in packages, each byte that is in the way becomes
// `__xHH__`, as in `input__x2E__1`, and reading gives the name back.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ir/module.h"

namespace milane::ir {

/// It is not empty, and shows on a terminal as it is.
bool isPortName(std::string_view name);

/// An identifier that is no keyword. It is `name` itself if that is one.
std::string spelled(std::string_view name);
/// The reverse. An identifier that `spelled` cannot have made stays as it is.
std::string unspelled(std::string_view identifier);

/// A copy with its ports spelled; null if they need no change.
std::unique_ptr<Module> withSpelledPorts(const Module& module);
void unspellPorts(Module& module);

}  // namespace milane::ir
