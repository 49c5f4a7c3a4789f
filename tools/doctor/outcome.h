// How a probe ended.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "milane/error.h"

namespace milane::probing {

enum class Verdict {
  accepted,
  refused,       ///< By Apple's compiler, or by the interface that was tried.
  wrongNumbers,  ///< Not the known answer.
  differs,       ///< From the simulator, or from what milane predicted.
  skipped,
  failed,  ///< In another way, which decides nothing.
  crashed,
  hung,
};

/// As the report spells it, such as "wrong-numbers".
std::string_view nameOf(Verdict verdict);

struct Outcome {
  Verdict verdict = Verdict::accepted;
  /// The error, or what was found.
  std::string detail{};
  /// False if Apple's compiler may have failed, so that it needs a pause.
  bool didLoad = true;
  /// What was measured, as a JSON object that holds no path and no name of the user's; or empty.
  std::string figures{};
  /// For the text alone, since it may name parts of the user's model.
  std::string aside{};
};

/// The first message, with its notes.
std::string reasonOf(const Error& error);

/// What `attempt` gives, or what its DeviceError means. It sets its flag once its program is
/// loaded.
Outcome outcomeOf(const std::function<Outcome(bool& didLoad)>& attempt);

}  // namespace milane::probing
