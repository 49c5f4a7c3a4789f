// The order in which a tensor's axes are stored.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstring>
#include <iterator>

#include <llvm/ADT/SmallVector.h>

#include "ir/op_builder.h"
#include "passes/vocabulary.h"

namespace milane::passes {

/// For each stored axis, outermost first, the axis of the tensor that it is. Axes of size 1 are all
/// alike, so each is just `unit`, and a form may have any number of them: [1, S, C] stored as
/// [1, C, 1, S] is {unit, 2, unit, 1}.
///
/// The search copies and compares millions of these, so this is a vector that never allocates.
class Form {
 public:
  using value_type = std::int16_t;

  Form() = default;
  Form(std::initializer_list<value_type> axes) : Form(axes.begin(), axes.end()) {}
  Form(std::size_t count, value_type axis) { insert(begin(), count, axis); }
  template <std::input_iterator Iterator>
  Form(Iterator first, Iterator last) {
    std::copy(first, last, std::back_inserter(*this));
  }

  value_type* begin() { return axes_.data(); }
  value_type* end() { return begin() + size_; }
  const value_type* begin() const { return axes_.data(); }
  const value_type* end() const { return begin() + size_; }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  value_type& operator[](std::size_t slot) { return axes_[slot]; }
  value_type operator[](std::size_t slot) const { return axes_[slot]; }
  value_type front() const { return axes_[0]; }
  value_type back() const { return axes_[size_ - 1]; }

  // NOLINTNEXTLINE(readability-identifier-naming): std::back_inserter calls it.
  void push_back(value_type axis) { axes_.at(size_++) = axis; }
  void append(const Form& other) { std::ranges::copy(other, std::back_inserter(*this)); }
  void insert(value_type* place, std::size_t count, value_type axis) {
    std::fill_n(std::back_inserter(*this), count, axis);
    std::rotate(place, end() - count, end());
  }
  void insert(value_type* place, value_type axis) { insert(place, 1, axis); }
  void erase(value_type* first, value_type* last) {
    value_type* const kept = std::copy(last, end(), first);
    std::fill(kept, end(), 0);
    size_ = static_cast<value_type>(kept - begin());
  }
  void erase(value_type* place) { erase(place, place + 1); }

  bool operator==(const Form& other) const { return std::memcmp(this, &other, sizeof(Form)) == 0; }
  std::strong_ordering operator<=>(const Form& other) const {
    return std::lexicographical_compare_three_way(begin(), end(), other.begin(), other.end());
  }

 private:
  /// Zero beyond the size. A tensor has at most 8 axes, and a draft of a frame as many units more.
  std::array<value_type, 19> axes_{};
  value_type size_ = 0;
};

inline constexpr std::int16_t unit = -1;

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
