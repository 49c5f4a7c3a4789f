// The order in which to convert the nodes of a graph.
#pragma once

#include <vector>

#include "grammar/onnx/survey.h"

namespace milane::grammar::onnx {

/// Each after those that give its inputs, and otherwise as the file has them. ONNX asks for such an
/// order, but edited models often lack it. Throws Error for a cycle.
std::vector<const onnx_proto::Node*> inOrder(const NodeList& nodes, const Survey& survey);

}  // namespace milane::grammar::onnx
