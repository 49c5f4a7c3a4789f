// Makes types out of the pieces that the parser finds.
#pragma once

#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "grammar/text/input.h"
#include "ir/type.h"

namespace milane::grammar {

/// A stack: each call pushes a type, or wraps those on top. A wrong type throws Error.
class TypeBuilder {
 public:
  explicit TypeBuilder(const Input& input) : input_(input) {}

  void beginSizes(Text bracket);
  void size(Text number);
  void unknownSize() { sizes_.push_back(milane::unknownSize); }
  void endSizes(Text bracket) { sizesText_ = spanning(sizesText_, bracket); }

  void scalar(Text elementType);
  /// Gives the scalar on top the last sizes as its shape.
  void tensor();
  void state(Text bracket);
  /// Its length is the last size.
  void list();
  void dict();
  void beginTuple() { tupleStarts_.push_back(stack_.size()); }
  void endTuple();
  void strides() { strides_ = onePerAxis("stride"); }
  /// Its interleave factors are the last sizes.
  void buffer();
  void pixelFormat(Text name) { pixelFormat_ = name; }
  void pixelBuffer();

  ir::Type take();
  /// Forgets a type that was left unfinished.
  void clear();

 private:
  Shape shape() const;
  Shape onePerAxis(std::string_view noun) const;

  const Input& input_;
  std::vector<ir::Type> stack_;
  std::vector<std::size_t> tupleStarts_;
  llvm::SmallVector<std::int64_t, 8> sizes_;
  Text sizesText_;
  Shape strides_;
  Text pixelFormat_;
};

}  // namespace milane::grammar
