// Sending Objective-C messages from plain C++.
//
// A method is declared once, with its exact prototype. Declaring it checks that the class has it
// and, for a private class, that its type encoding is the prototype's. A change in macOS is then a
// DeviceError before the first call, and not a crash during one.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "milane/error.h"
#include "runtime/ane/libraries.h"

namespace milane::ane {

/// Objective-C's `id`. Unless a Retained holds it, it lasts as long as the AutoreleasePool.
using Id = struct OpaqueObject*;
using Selector = struct OpaqueSelector*;

/// How Objective-C encodes the type `T`.
template <class T>
inline constexpr std::string_view encodingOf = "?";
template <>
inline constexpr std::string_view encodingOf<void> = "v";
template <>
inline constexpr std::string_view encodingOf<bool> = "B";
template <>
inline constexpr std::string_view encodingOf<std::int8_t> = "c";
template <>
inline constexpr std::string_view encodingOf<std::uint32_t> = "I";
template <>
inline constexpr std::string_view encodingOf<std::int64_t> = "q";
template <>
inline constexpr std::string_view encodingOf<std::uint64_t> = "Q";
template <>
inline constexpr std::string_view encodingOf<Id> = "@";
template <>
inline constexpr std::string_view encodingOf<Id*> = "^@";

/// The Objective-C runtime. Everything below refers to one, which must outlive it.
class Runtime {
 public:
  explicit Runtime(Symbols found);
  Runtime(const Runtime&) = delete;

  /// The result and arguments must have exactly the method's types. Nil answers with zero.
  template <class Result, class... Args>
  Result send(Id receiver, Selector selector, Args... args) const {
    if (!receiver) return Result();
    void* code = msgSend_ ? msgSend_ : implementation_(classOf_(receiver), selector);
    return reinterpret_cast<Result (*)(Id, Selector, Args...)>(code)(receiver, selector, args...);
  }

  Selector selector(const char* name) const { return selector_(name); }

  /// Gives what `call` does. If an exception leaves it, gives `onRaised` its name and reason
  /// instead, and that must throw.
  template <class Call, class OnRaised>
  auto guarded(const Call& call, const OnRaised& onRaised) const {
    lastRaised = nullptr;
    std::string what;
    try {
      return call();
    } catch (const std::exception& exception) {
      what = exception.what();
    } catch (...) {
      what = describeLastRaised();
    }
    onRaised(what);
    std::terminate();
  }

  const Symbols symbols;

 private:
  friend class AutoreleasePool;
  friend class Class;
  friend class Retained;

  /// C++ can catch an Objective-C exception, but not look at it. The runtime shows it to a hook.
  static inline thread_local Id lastRaised = nullptr;
  std::string describeLastRaised() const;

  /// What working programs call on a Mac. GCC's runtime has none.
  void* msgSend_ = symbols("objc_msgSend");
  Function<void*(Id, Selector)> implementation_{symbols, "class_getMethodImplementation"};
  Function<Id(Id)> classOf_{symbols, "object_getClass"};
  Function<Id(const char*)> findClass_{symbols, "objc_getClass"};
  Function<Selector(const char*)> selector_{symbols, "sel_registerName"};
  Function<void*(Id, Selector)> instanceMethod_{symbols, "class_getInstanceMethod"};
  Function<void*(Id, Selector)> classMethod_{symbols, "class_getClassMethod"};
  Function<const char*(void*)> encoding_{symbols, "method_getTypeEncoding"};
  Function<void*()> pushPool_{symbols, "objc_autoreleasePoolPush"};
  Function<void(void*)> popPool_{symbols, "objc_autoreleasePoolPop"};
  Selector retain_ = selector_("retain");
  Selector release_ = selector_("release");
};

/// Every message is sent inside one, on the same thread.
class AutoreleasePool {
 public:
  explicit AutoreleasePool(const Runtime& runtime)
      : runtime_(runtime), pool_(runtime.pushPool_()) {}
  AutoreleasePool(const AutoreleasePool&) = delete;
  ~AutoreleasePool() { runtime_.popPool_(pool_); }

 private:
  const Runtime& runtime_;
  void* pool_;
};

/// Keeps an object alive beyond its pool.
class Retained {
 public:
  Retained(const Runtime& runtime, Id object);
  Retained(const Retained& other) : Retained(other.runtime_, other.object_) {}
  ~Retained();

  Id get() const { return object_; }

 private:
  const Runtime& runtime_;
  Id object_;
};

class Class {
 public:
  /// A public class needs no check: it keeps its prototypes, though platforms encode them
  /// variously.
  enum Encodings { unchecked, checked };
  enum Receiver : char { instance = '-', itself = '+' };

  /// Throws DeviceError if there is no such class.
  Class(const Runtime& runtime, const char* name, Encodings encodings);

  const Runtime& runtime() const { return runtime_; }
  Id id() const { return id_; }

  /// Throws DeviceError if the method is missing, or is checked and has another encoding.
  Selector require(Receiver receiver, const char* selector, std::string_view encoding) const;
  /// Throws DeviceError for a method that raised an Objective-C exception.
  [[noreturn]] void failRaised(Receiver receiver, const char* selector,
                               std::string_view what) const;

 private:
  std::string methodName(Receiver receiver, const char* selector) const;

  const Runtime& runtime_;
  const char* name_;
  Encodings encodings_;
  Id id_;
};

/// A method of a class's instances. The class must outlive it.
template <class Signature>
class Method;

template <class Result, class... Args>
class Method<Result(Args...)> {
 public:
  Method(const Class& owner, const char* name, Class::Receiver receiver = Class::instance)
      : owner_(owner),
        name_(name),
        receiver_(receiver),
        selector_(owner.require(receiver, name, encoding())) {}

  Result operator()(Id object, Args... args) const {
    const Runtime& runtime = owner_.runtime();
    return runtime.guarded(
        [&] { return runtime.send<Result, Args...>(object, selector_, args...); },
        [&](std::string_view what) { owner_.failRaised(receiver_, name_, what); });
  }

 private:
  static std::string encoding() {
    std::string text = std::string(encodingOf<Result>) + "@:";
    (text.append(encodingOf<Args>), ...);
    return text;
  }

  const Class& owner_;
  const char* name_;
  Class::Receiver receiver_;
  Selector selector_;
};

/// For a method that milane can do without: nothing if it is missing or has another encoding.
template <class Signature>
std::optional<Method<Signature>> optionalMethod(const Class& owner, const char* name) {
  try {
    return Method<Signature>(owner, name);
  } catch (const DeviceError&) {
    return std::nullopt;
  }
}

/// A method of the class itself.
template <class Signature>
class ClassMethod;

template <class Result, class... Args>
class ClassMethod<Result(Args...)> {
 public:
  ClassMethod(const Class& owner, const char* name)
      : class_(owner.id()), method_(owner, name, Class::itself) {}

  Result operator()(Args... args) const { return method_(class_, args...); }

 private:
  Id class_;
  Method<Result(Args...)> method_;
};

}  // namespace milane::ane
