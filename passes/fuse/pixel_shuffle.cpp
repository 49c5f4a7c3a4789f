// Images woven together along both their height and their width.
#include "ir/eval/known_values.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"

namespace milane::passes {
namespace {

/// The axis along which `concat` interleaves images, if it does.
std::optional<int64_t> wovenAxis(const Operation& concat) {
  if (concat.result()->rank() != 4 || !hasKnownSettings(concat)) return std::nullopt;
  const StaticCall call(concat);
  return call.flag("interleave") ? std::optional(call.axis("axis", 4)) : std::nullopt;
}

/// n images interleaved along the width, each of them n images interleaved along the height, or the
/// other way round -> pixel_shuffle(all of them interleaved along the channels, n). For floats, if
/// the inner results have no other user. It only moves elements.
bool fusePixelShuffle(Operation& op, Rewriter& rewriter) {
  const std::optional<int64_t> outer = wovenAxis(op);
  if (!outer || *outer < 2 || !isFloat(op.result()->dtype())) return false;
  const Values strips = op.operandList("values");
  const auto n = static_cast<int64_t>(strips.size());
  std::vector<Values> images;
  for (const Value* strip : strips) {
    const Operation* inner = privateProducer(op, strip, Op::concat);
    if (!inner || wovenAxis(*inner) != (*outer == 2 ? 3 : 2)) return false;
    if (std::ssize(images.emplace_back(inner->operandList("values"))) != n) return false;
  }
  std::vector<NamedArgument> arguments{{"axis", 1}, {"interleave", true}};
  for (int64_t row = 0; row < n; ++row) {
    for (int64_t column = 0; column < n; ++column) {
      arguments.emplace_back("values", *outer == 2 ? images[row][column] : images[column][row]);
    }
  }
  Value* channels = rewriter.createOp(Op::concat, arguments).result();
  return rewriter.replace(
      op, rewriter.create(Op::pixel_shuffle, {{"x", channels}, {"upscale_factor", n}}));
}

}  // namespace

std::span<const Pattern> pixelShufflePatterns() {
  static constexpr Pattern patterns[] = {{"fuse-pixel-shuffle", Op::concat, fusePixelShuffle}};
  return patterns;
}

}  // namespace milane::passes
