// The order in which a tensor's axes are stored.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstring>
#include <iterator>

#include "ir/op_builder.h"
#include "passes/vocabulary.h"

namespace milane::passes {

/// For each stored axis, outermost first, the axis of the tensor that it is. Axes of size 1 are all
/// alike, so each is just `unit`, and a form may have any number of them: [1, S, C] stored as
/// [1, C, 1, S] is {unit, 2, unit, 1}.
///
/// The search copies and compares millions of these, so they are plain bytes.
class Form {
 public:
  using value_type = std::int8_t;  // NOLINT(readability-identifier-naming): for back_inserter.

  Form() = default;
  Form(std::initializer_list<value_type> axes) : Form(axes.begin(), axes.end()) {}
  template <std::input_iterator Axes>
  Form(Axes first, Axes last) {
    std::copy(first, last, std::back_inserter(*this));
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  value_type* begin() { return axes_.data(); }
  value_type* end() { return begin() + size_; }
  const value_type* begin() const { return axes_.data(); }
  const value_type* end() const { return begin() + size_; }
  value_type back() const { return end()[-1]; }
  value_type& operator[](std::size_t slot) { return axes_[slot]; }
  value_type operator[](std::size_t slot) const { return axes_[slot]; }

  // NOLINTNEXTLINE(readability-identifier-naming): for back_inserter.
  void push_back(int64_t axis) {
    assert(size_ < axes_.size());
    axes_[size_++] = static_cast<value_type>(axis);
  }
  void insert(value_type* place, int64_t axis) {
    push_back(axis);
    std::rotate(place, end() - 1, end());
  }
  void erase(value_type* first, value_type* last) {
    std::fill(std::copy(last, end(), first), end(), 0);
    size_ -= last - first;
  }
  void erase(value_type* place) { erase(place, place + 1); }
  void append(const Form& more) { std::ranges::copy(more, std::back_inserter(*this)); }

  bool operator==(const Form& other) const { return std::memcmp(this, &other, sizeof other) == 0; }
  auto operator<=>(const Form& other) const {
    return std::lexicographical_compare_three_way(begin(), end(), other.begin(), other.end());
  }

 private:
  /// Room for the 8 axes that `hasForm` allows, and units between them. The rest is zeros.
  std::array<value_type, 23> axes_{};
  std::uint8_t size_ = 0;
};

inline constexpr Form::value_type unit = -1;

/// A tensor stored just as its type says.
Form plainForm(Ints shape);

/// `form` without its units. Two forms of one order hold the same elements in the same sequence.
Form orderOf(const Form& form);
bool haveSameOrder(const Form& a, const Form& b);

/// Where `axis` is in `form`; its size if it is not.
int64_t positionIn(const Form& form, int64_t axis);

/// `form` with `names[a]` for each axis a.
Form renamed(const Form& form, const Form& names);

/// The units of `slots`, with the axes of `order` between them.
Form refilled(const Form& slots, const Form& order);

/// Drops leading units until at most `rank` axes are left. Broadcasting puts them back.
Form trimmed(Form form, int64_t rank);

Shape storedShape(const Form& form, Ints shape);

/// `x` holds a tensor of shape `shape` in the form `from`. Takes a reshape if the rank changes or
/// only units move, and then a transpose if the order changes.
Value* convert(OpBuilder& builder, Value* x, Ints shape, const Form& from, const Form& to);

}  // namespace milane::passes
