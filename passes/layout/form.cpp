#include "passes/layout/form.h"

#include <algorithm>

namespace milane::passes {

Form plainForm(Ints shape) {
  Form form;
  for (int64_t size : shape) form.push_back(size == 1 ? unit : form.size());
  return form;
}

Form orderOf(const Form& form) {
  Form order;
  std::ranges::remove_copy(form, std::back_inserter(order), unit);
  return order;
}

bool haveSameOrder(const Form& a, const Form& b) { return a == b || orderOf(a) == orderOf(b); }

int64_t positionIn(const Form& form, int64_t axis) {
  return std::ranges::find(form, axis) - form.begin();
}

Form renamed(const Form& form, const Form& names) {
  Form result;
  for (const auto axis : form) result.push_back(axis == unit ? unit : names[axis]);
  return result;
}

Form refilled(const Form& slots, const Form& order) {
  Form result;
  const auto* next = order.begin();
  for (const auto slot : slots) result.push_back(slot == unit ? unit : *next++);
  return result;
}

Form trimmed(Form form, int64_t rank) {
  while (std::ssize(form) > rank && form[0] == unit) form.erase(form.begin());
  return form;
}

Shape storedShape(const Form& form, Ints shape) {
  Shape stored;
  for (const auto axis : form) stored.push_back(axis == unit ? 1 : shape[axis]);
  return stored;
}

Value* convert(OpBuilder& builder, Value* x, Ints shape, const Form& from, const Form& to) {
  if (haveSameOrder(from, to)) return builder.reshape(x, storedShape(to, shape));
  Form middle = from.size() == to.size() ? from : refilled(to, orderOf(from));
  x = builder.reshape(x, storedShape(middle, shape));
  Shape perm;
  for (const auto axis : to) {
    perm.push_back(positionIn(middle, axis));
    middle[perm.back()] = unit - 1;  // Taken, so that the next unit finds the next one.
  }
  return builder.transpose(x, perm);
}

}  // namespace milane::passes
