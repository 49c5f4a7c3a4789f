// The protobuf inside a package, for those who read or write one. Include it sparingly: the
// generated header is slow to compile.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "generated/model.pb.h"

namespace milane::formats {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// The first specification with states and several functions. Its text is `program(1.3)`.
inline constexpr int ios18Specification = 9;

struct ModelFile {
  /// It holds a program. For a pipeline, that has a function for each stage that is one.
  proto::Model model;
  proto::Description description;
  /// The model as the file has it, less those functions, if it is a pipeline.
  std::optional<proto::Model> pipeline{};

  /// Throws Error, which for another kind of Core ML model says what to do with it.
  static ModelFile read(const std::filesystem::path& file);
};

/// What `description` says of the function `name`, in either of its forms. Empty if nothing.
proto::Signature signatureOf(const proto::Description& description, std::string_view name);

/// Puts `signature` in the form that a model with only `main` has.
void setOnlySignature(proto::Description& description, const proto::Signature& signature);

/// The block for the function's own opset; null if it has none.
const proto::Block* bodyOf(const proto::Function& function);

/// A classifier's last op, which turns probabilities into a label and a dictionary. Apple's
/// compiler takes it out of the program, and so does the reader.
struct Classification {
  const proto::Operation* op = nullptr;  ///< Null if `body` has none.
  std::string_view probabilities{};

  static Classification in(const proto::Block& body);
  bool gives(std::string_view name) const;
};

}  // namespace milane::formats
