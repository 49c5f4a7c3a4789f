#include "ir/eval/list.h"

namespace milane::ir {

const Tensor* List::at(std::int64_t index) const {
  const Node* node = root_.get();
  for (; node && index > 0; index = (index - 1) / 2) node = node->sides[(index - 1) % 2].get();
  return node ? node->element.get() : nullptr;
}

void List::set(std::int64_t index, Tensor element) {
  length_ = std::max(length_, index + 1);
  for (std::shared_ptr<const Node>* place = &root_;; index = (index - 1) / 2) {
    const auto copy = *place ? std::make_shared<Node>(**place) : std::make_shared<Node>();
    *place = copy;
    if (index == 0) {
      copy->element = std::make_shared<Tensor>(std::move(element));
      return;
    }
    place = &copy->sides[(index - 1) % 2];
  }
}

}  // namespace milane::ir
