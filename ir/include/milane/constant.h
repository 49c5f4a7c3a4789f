// The types of an op's settings, such as `epsilon` and `axes`. They take only what suits them, so
// that `{.epsilon = "x"}` does not compile. Each also takes a Tensor, a Value or an Argument, which
// the call checks. `{}` leaves the argument out.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "milane/graph.h"

namespace milane {

template <class Given>
concept CheckedAtTheCall =
    std::same_as<Given, Tensor> || std::same_as<Given, Value> || std::same_as<Given, Argument>;

/// `T` is bool, std::int64_t, double, Shape or std::vector<bool>.
template <class T>
class Constant : public Argument {
  template <class Given>
  static constexpr bool suits =
      std::same_as<Given, bool>    ? std::same_as<T, bool>
      : std::integral<Given>       ? std::same_as<T, std::int64_t> || std::same_as<T, double>
      : std::floating_point<Given> ? std::same_as<T, double>
                                   : IntegerList<Given> && IntegerList<T>;

 public:
  Constant() = default;
  template <class Given>
    requires suits<Given> || CheckedAtTheCall<Given>
  Constant(const Given& given) : Argument(given) {}
  Constant(std::initializer_list<std::int64_t> entries)
    requires IntegerList<T>
      : Argument(entries) {}
};

/// A string literal among the arguments of a template.
template <std::size_t size>
struct Word {
  consteval Word(const char (&literal)[size]) { std::copy_n(literal, size, letters); }
  char letters[size]{};
};

/// One of `words`. Another literal does not compile, and another string fails the call.
template <Word... words>
class Choice {
  static constexpr bool has(std::string_view word) { return ((word == words.letters) || ...); }
  template <class Text>
  static constexpr bool isLiteral = std::is_array_v<std::remove_reference_t<Text>> &&
                                    std::is_const_v<std::remove_reference_t<Text>>;
  static void isNoneOfTheChoices();  // Calling it is the error that the compiler shows.

 public:
  Choice() = default;
  template <std::size_t size>
  consteval Choice(const char (&literal)[size]) : literal_(literal) {
    if (!has(literal)) isNoneOfTheChoices();
  }
  template <class Text>
    requires(std::convertible_to<Text, std::string_view> && !isLiteral<Text>)
  Choice(Text&& text) : other_(new Argument(std::string(text))) {}
  template <class Given>
    requires CheckedAtTheCall<Given> || (std::same_as<Given, DType> && has("int32"))
  Choice(const Given& given) : other_(new Argument(given)) {}

  constexpr Choice(const Choice& other)
      : literal_(other.literal_), other_(other.other_ ? new Argument(*other.other_) : nullptr) {}
  Choice& operator=(Choice other) {
    literal_ = other.literal_;
    std::swap(other_, other.other_);
    return *this;
  }
  constexpr ~Choice() {
    if (other_) delete other_;
  }

  operator Argument() const {
    if (literal_) return literal_;
    return other_ ? *other_ : Argument();
  }

 private:
  const char* literal_ = nullptr;
  Argument* other_ = nullptr;  // Owned. A consteval constructor allows no smart pointer.
};

}  // namespace milane
