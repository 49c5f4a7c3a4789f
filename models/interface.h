// What a compiled checkpoint and a LanguageModel agree on.
#pragma once

#include <string>
#include <string_view>

#include "milane/kv_cache.h"
#include "milane/language.h"

namespace milane::models {

inline const std::string cacheName = "kv";
inline constexpr std::string_view prefillName = "prefill", decodeName = "decode";

/// Keys of the metadata. The tokens are decimal, with commas between them.
inline constexpr std::string_view architectureKey = "architecture", endTokensKey = "end_tokens",
                                  pinnedKey = "pinned_tokens";

/// For a run of a function that takes `room` tokens, of which `tokens` are the first.
inline Tensors inputsFor(std::span<const std::int32_t> tokens, std::int64_t room,
                         KvCursor& cursor) {
  Tensors inputs = cursor.advance(std::ssize(tokens));
  Tokens padded(tokens.begin(), tokens.end());
  padded.resize(room, tokens.back());
  inputs["tokens"] = Tensor({1, room}, padded);
  return inputs;
}

}  // namespace milane::models
