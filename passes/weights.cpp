#include "passes/weights.h"

namespace milane::passes {

bool canRearrange(const ir::Value& value) { return value.constant() != nullptr; }

}  // namespace milane::passes
