#include "ir/schema/op_def.h"

#include "ir/literal.h"

namespace milane::ir {

Param&& Param::optional() && {
  isRequired = false;
  return std::move(*this);
}

Param&& Param::byDefault(Setting value) && {
  fallback = std::move(value);
  return std::move(*this).optional();
}

Param&& Param::byDefault(std::string_view description, Tensor (*make)(const Call&)) && {
  fallback = Computed{description, make};
  return std::move(*this).optional();
}

Param&& Param::variadic() && {
  isVariadic = true;
  return std::move(*this);
}

Param&& Param::ofKind(std::optional<TypeKind> required) && {
  kind = required;
  return std::move(*this);
}

Param&& Param::rank(int exactly) && { return std::move(*this).rank(exactly, exactly); }

Param&& Param::rank(int least, int most) && {
  minRank = least;
  maxRank = most;
  return std::move(*this);
}

Param&& Param::rankAtLeast(int least) && { return std::move(*this).rank(least, limits::rank); }

Param&& Param::oneOf(std::vector<std::string_view> allowed) && {
  choices = std::move(allowed);
  return std::move(*this);
}

Param&& Param::as(Role axisRole) && {
  role = axisRole;
  return std::move(*this);
}

Param&& Param::dropsAxes() && {
  isDropMask = true;
  return std::move(*this);
}

Param&& Param::perAxis(int64_t neutralEntry) && {
  neutral = neutralEntry;
  return std::move(*this).as(Role::perAxis);
}

Param input(std::string_view name, Domain domain) { return {name, domain}; }

Param constant(std::string_view name, Domain domain) {
  return {.name = name, .domain = domain, .role = Role::setting, .isConstant = true};
}

Param scalar(std::string_view name, Domain domain) { return constant(name, domain).rank(0); }

Param integers(std::string_view name) { return constant(name, int32).rank(1); }

Param flag(std::string_view name, bool byDefault) {
  return scalar(name, boolean).byDefault(byDefault);
}

Param choice(std::string_view name, std::vector<std::string_view> allowed) {
  return scalar(name, DType::string).oneOf(std::move(allowed));
}

const Param* OpDef::param(std::string_view paramName) const {
  for (const Param& candidate : params) {
    if (isSameName(candidate.name, paramName)) return &candidate;
  }
  return nullptr;
}

}  // namespace milane::ir
