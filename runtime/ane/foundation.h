// Foundation's strings, numbers, arrays and dictionaries.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/ane/objc.h"

namespace milane::ane {

/// What it makes is autoreleased. What it reads may be nil or of any class, since it comes from a
/// private framework: the answer is then nothing.
class Foundation {
 public:
  explicit Foundation(const Runtime& runtime) : runtime_(runtime) {}
  Foundation(const Foundation&) = delete;

  /// Throws DeviceError unless `text` is UTF-8.
  Id string(const std::string& text) const;
  Id number(std::int64_t value) const { return makeNumber_(value); }
  Id array(std::span<const Id> objects) const { return makeArray_(objects.data(), objects.size()); }
  Id dictionary(const std::vector<std::pair<std::string, Id>>& entries = {}) const;
  Id data(std::string_view bytes) const { return makeData_(bytes.data(), bytes.size()); }
  Id folderUrl(const std::filesystem::path& folder) const;

  /// For an `init...` method, whose result goes to `autoreleased`.
  Id allocate(const Class& kind) const { return alloc_(kind.id()); }
  /// Hands the pool an object that the caller owns: one from `init...` or `new...`.
  Id autoreleased(Id owned) const { return autorelease_(owned); }
  Id instance(const Class& kind) const { return autoreleased(init_(allocate(kind))); }

  bool isA(Id object, const Class& kind) const { return isKindOf_(object, kind.id()); }
  std::optional<std::string> text(Id string) const;
  std::optional<std::int64_t> integer(Id number) const;
  std::optional<std::vector<Id>> elements(Id array) const;
  std::optional<std::filesystem::path> path(Id url) const;
  /// A property of type `double`, which `object` must have.
  std::optional<double> realProperty(Id object, const char* name) const;
  /// Nil if there is none.
  Id entry(Id dictionary, const char* key) const;
  /// What an object says of itself, on one line.
  std::optional<std::string> description(Id object) const;

  struct ErrorParts {
    std::string domain;
    std::int64_t code;
    std::string description;
  };
  /// An NSError, the one underneath it, and so on.
  std::vector<ErrorParts> errorChain(Id error) const;
  /// All that the chain says, on one line.
  std::string errorText(Id error) const;

 private:
  const Runtime& runtime_;

  Class object_{runtime_, "NSObject", Class::unchecked};
  Method<bool(Id)> isKindOf_{object_, "isKindOfClass:"};
  Method<Id()> description_{object_, "description"};
  Method<Id()> alloc_{object_, "alloc", Class::itself};
  Method<Id()> init_{object_, "init"};
  Method<Id()> autorelease_{object_, "autorelease"};
  Method<Id(Id)> valueFor_{object_, "valueForKey:"};

  Class string_{runtime_, "NSString", Class::unchecked};
  ClassMethod<Id(const char*)> makeString_{string_, "stringWithUTF8String:"};
  Method<const char*()> utf8_{string_, "UTF8String"};

  Class number_{runtime_, "NSNumber", Class::unchecked};
  ClassMethod<Id(long long)> makeNumber_{number_, "numberWithLongLong:"};
  Method<long long()> longLongValue_{number_, "longLongValue"};

  Class array_{runtime_, "NSArray", Class::unchecked};
  ClassMethod<Id(const Id*, std::size_t)> makeArray_{array_, "arrayWithObjects:count:"};
  Method<std::size_t()> count_{array_, "count"};
  Method<Id(std::size_t)> objectAt_{array_, "objectAtIndex:"};

  Class dictionary_{runtime_, "NSDictionary", Class::unchecked};
  ClassMethod<Id(const Id*, const Id*, std::size_t)> makeDictionary_{
      dictionary_, "dictionaryWithObjects:forKeys:count:"};
  Method<Id(Id)> objectFor_{dictionary_, "objectForKey:"};

  Class url_{runtime_, "NSURL", Class::unchecked};
  ClassMethod<Id(Id, bool)> makeUrl_{url_, "fileURLWithPath:isDirectory:"};
  Method<Id()> path_{url_, "path"};

  Class data_{runtime_, "NSData", Class::unchecked};
  ClassMethod<Id(const void*, std::size_t)> makeData_{data_, "dataWithBytes:length:"};

  Class error_{runtime_, "NSError", Class::unchecked};
  Method<Id()> domain_{error_, "domain"};
  Method<long()> code_{error_, "code"};
  Method<Id()> userInfo_{error_, "userInfo"};
};

}  // namespace milane::ane
