#include "ir/literal.h"

#include "ir/tensor/elements.h"

namespace milane::ir {

const Literal* Literal::entry(std::string_view key) const {
  const Tensor wanted = stringTensor(key);
  for (std::size_t i = 0; i + 1 < members.size(); i += 2) {
    if (members[i].tensor == wanted) return &members[i + 1];
  }
  return nullptr;
}

}  // namespace milane::ir
