// Reads literals by their declared types, piece by piece as the parser finds them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "grammar/text/input.h"
#include "ir/literal.h"

namespace milane::grammar {

/// A literal, and the first NaN that was written in it.
struct Constant {
  ir::Literal literal;
  Text nan;
};

/// A piece that does not suit the type throws Error. Memory grows with the elements that are
/// written, never with the sizes that a type declares.
class LiteralBuilder {
 public:
  explicit LiteralBuilder(Input& input) : input_(input) {}

  /// A constant is `begin`, `typed`, one literal, and `end`.
  void begin(Text firstToken) { starts_.push_back(firstToken); }
  void typed(ir::Type type) { push(std::move(type), /*isMember=*/false); }
  void end(Text lastToken);

  void scalar(Text token);
  void open(Text bracket);
  void close(Text bracket);
  /// Two constants come between these: the path and the offset.
  void beginBlob(Text keyword);
  void endBlob(Text bracket);

  /// The constant that ended last.
  Constant take();
  /// Forgets a constant that was left unfinished.
  void clear();

 private:
  /// A literal in progress: a constant, or a member of the container below it.
  struct Frame {
    ir::Literal literal;
    bool isMember = false;
    Text start{};
  };

  /// A bracket of the tensor in progress that is not yet closed.
  struct Axis {
    Text bracket;
    std::int64_t count = 0;
  };

  void push(ir::Type type, bool isMember);
  /// The frame that the literal starting at `token` belongs to.
  Frame& enter(Text token);
  /// The top frame's literal is whole.
  void complete(Text lastToken);
  [[noreturn]] void failAt(Text token, const ir::Type& type) const;

  void addElement(Text token, DType dtype);
  void closeAxis(Text bracket);
  Tensor takeTensor(DType dtype);

  Input& input_;
  std::vector<Text> starts_;
  std::vector<Frame> frames_;
  std::vector<ir::Literal> finished_;
  Text nan_;

  // The tensor in progress. Tensors hold no other literals, so there is only one.
  std::vector<Axis> axes_;
  Shape shape_;
  std::vector<double> floats_;
  std::vector<std::int64_t> integers_;
  std::string strings_;
  bool hasOverflowed_ = false;
};

}  // namespace milane::grammar
