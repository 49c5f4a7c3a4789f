// Delta debugging. Each edit is tried on all of its subjects at once, then on each half, and so on
// down to single ones, until a whole round of edits changes nothing.
#include "tools/reduce/reducer.h"

#include "ir/clone.h"
#include "ir/names.h"
#include "ir/verify/verifier.h"
#include "tools/reduce/edits.h"

namespace milane::tools {
namespace {

using namespace ir;

class Reducer {
 public:
  Reducer(const Program& program, const std::function<bool(const Program&)>& holds)
      : best_(program), size_(sizeOf(program.module())), holds_(holds) {}

  Program run() {
    for (ProgramSize before{}; before != size_;) {
      before = size_;
      for (const Edit& edit : allEdits()) bisect(edit);
    }
    return best_;
  }

 private:
  /// From the end, since what is late has few users, and the places before it stay as they are.
  void bisect(const Edit& edit) {
    for (int64_t length = edit.count(best_.module()); length > 0;
         length = length > 1 ? (length + 1) / 2 : 0) {
      for (int64_t end = edit.count(best_.module()); end > 0;) {
        const int64_t first = std::max<int64_t>(end - length, 0);
        end = attempt(edit, {first, end}) ? std::min(first, edit.count(best_.module())) : first;
      }
    }
  }

  bool attempt(const Edit& edit, Places places) {
    std::unique_ptr<Module> module = clone(best_.module());
    try {
      edit.apply(*module, places);
      if (module->functions.empty() || sizeOf(*module) >= size_) return false;
      for (const auto& function : module->functions) {
        if (function->body.outputs().empty()) return false;
        settleNames(*function);
      }
      verify(*module);
    } catch (const Error&) {
      return false;
    }
    const Program candidate(std::move(module));
    const ProgramSize size = sizeOf(candidate.module());
    if (size >= size_ || !holds_(candidate)) return false;
    best_ = candidate;
    size_ = size;
    return true;
  }

  Program best_;
  ProgramSize size_;
  const std::function<bool(const Program&)>& holds_;
};

}  // namespace

Program reduce(const Program& program, const std::function<bool(const Program&)>& holds) {
  return Reducer(program, holds).run();
}

}  // namespace milane::tools
