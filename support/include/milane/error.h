// Diagnostics, and the exceptions that carry them.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "milane/export.h"

namespace milane {

/// A note asks nothing of the reader.
enum class Severity { note = -1, warning, error };

/// A place in a MIL file or in the C++ source that built a graph.
struct Position {
  std::string file;  ///< Empty if the problem belongs to no file.
  int line = 0;      ///< From 1; 0 if the problem is with the file as a whole.
  int column = 0;    ///< From 1, in Unicode code points; 0 if unknown.
  int length = 0;    ///< Code points that the problem covers, on this line.

  std::string excerpt;    ///< The source line, or the part of a long one around `column`.
  int excerptColumn = 0;  ///< Where `column` falls in `excerpt`.
};

/// A second place that explains a diagnostic, such as an earlier definition.
struct Note {
  Position position;
  std::string message;
};

struct Diagnostic {
  Severity severity = Severity::error;
  std::string code;  ///< Stable across releases, unlike the message. See docs/diagnostics.md.
  std::string message;
  Position position;
  std::vector<Note> notes;
  std::string fix;  ///< What to do about it; empty if no fix is known.
};

/// `FILE:LINE:COLUMN: error: message [code]`, the source line with a caret, the notes and the fix.
/// Control characters from the user's text are escaped, so the result is safe on a terminal.
MILANE_API std::string render(const Diagnostic& diagnostic, bool colour = false);

/// Receives the warnings of a call that succeeds. With none, they go to standard error.
using WarningHandler = std::function<void(const Diagnostic&)>;

/// The model or its data is wrong. `what()` is every diagnostic, rendered.
class MILANE_API Error : public std::runtime_error {
 public:
  explicit Error(std::vector<Diagnostic> diagnostics);

  /// At least one error, and any warnings found along with it, in source order.
  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

 private:
  std::vector<Diagnostic> diagnostics_;
};

/// The Neural Engine is missing, or it refused or failed a request.
class MILANE_API DeviceError : public Error {
 public:
  using Error::Error;
};

}  // namespace milane
