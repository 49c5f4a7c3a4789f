// `split` under limits so small that small programs break them, and under the chips' own.
#include "passes/split/split.h"

#include <random>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "harness/checks.h"
#include "harness/random_program.h"
#include "ir/eval/interpreter.h"
#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "milane/write.h"
#include "passes/ane/support.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "passes/verify/difference.h"

namespace milane::test {
namespace {

using namespace ir;

constexpr Chip chip = Chip::m4;

bool exceeds(const Operation& op, const target::Limits& limits) {
  const auto isOversize = [&](const Value& value) {
    if (value.rank() > target::Limits::rank) return true;
    return !passes::isStoredConstant(value.producer()) &&
           llvm::any_of(iota(value.rank()), [&](int64_t axis) {
             return value.shape()[axis] > limits.ofAxis(axis, value.rank());
           });
  };
  if (llvm::any_of(op.results(), isOversize) ||
      llvm::any_of(op.operands(), [&](const Operand& o) { return isOversize(*o.value()); })) {
    return true;
  }
  if (op.is(Op::conv)) {
    const Shape& kernel = op.operand("weight")->shape();
    return kernel.size() == 5 || kernel.back() > limits.kernelWidth ||
           (kernel.size() == 4 && kernel[2] > limits.kernelHeight);
  }
  if (op.is(Op::max_pool)) {
    const int64_t width = StaticCall(op).integers("kernel_sizes").back();
    return width > limits.poolWidth && width != op.operand("x")->shape().back();
  }
  if (!op.is(Op::matmul) || op.operand("x")->constant() || op.operand("y")->constant())
    return false;
  const Shape& x = op.operand("x")->shape();
  return x[x.size() - (x.size() > 1 && StaticCall(op).flag("transpose_x") ? 2 : 1)] >
         limits.innerSize;
}

/// The ops that compute something, and that only their size keeps off the ANE.
std::vector<std::string> oversizeWork(const Function& function, const target::Limits& limits) {
  std::vector<std::string> names;
  for (const Operation& op : function.body) {
    if (!passes::fitsAneButForSize(op, chip) || op.def()->movesElements || op.is(Op::pad)) continue;
    if (exceeds(op, limits)) names.push_back(op.name());
  }
  return names;
}

/// A function that is built op by op, and then split.
class Subject {
 public:
  Subject()
      : module_(passes::workingCopy(parse("program(1.3) { func main<ios18>(fp16 a) {} -> (a); }"))),
        main(*module_->functions[0]),
        builder(main.opset, main.body.terminator()) {}

  Value* input(const Shape& shape) {
    return main.body.addParam(fmt::format("x{}", ++count_), {fp16, shape});
  }
  /// An input, after an op that puts it on the ANE.
  Value* computed(const Shape& shape) { return builder.create(Op::tanh, {{"x", input(shape)}}); }
  Value* weight(const Shape& shape) {
    return builder.constant(seededTensor(fp16, shape, ++count_));
  }
  Value* quantized(const Shape& shape, const Shape& blocks) {
    return builder.create(Op::constexpr_blockwise_shift_scale,
                          {{"data", seededTensor(DType::int8, shape, ++count_)},
                           {"scale", seededTensor(fp16, blocks, ++count_)}});
  }

  /// Splits the function that gives `y`. Its numbers are compared in fp32, where a misplaced
  /// element stands out from rounding, and in fp16, where an overflow does.
  void split(Value* y, const target::Limits& limits, double wideTolerance = 1e-5) {
    main.body.addOutput("y", y);
    passes::finish(*module_);
    const Tensors inputs = seededInputs(inputPorts(main));
    WideArithmetic wide;
    const auto run = [&](auto&... arithmetic) {
      return Interpreter(main).run(inputs, arithmetic...).at("y");
    };
    const Tensor expected = run(wide);
    const double rounding = passes::differenceOf(expected, run()).relative;
    passes::splitToFit(main, chip, limits);
    passes::finish(*module_);
    const Tensor actual = run(wide);
    ASSERT_EQ(actual.shape(), expected.shape());
    EXPECT_LE(passes::differenceOf(expected, actual).relative, wideTolerance);
    EXPECT_LE(passes::differenceOf(expected, run()).relative, rounding + 0.03);
  }
  void expectCured(Value* y, const target::Limits& limits, double wideTolerance = 1e-5) {
    split(y, limits, wideTolerance);
    EXPECT_EQ(oversizeWork(main, limits), std::vector<std::string>());
  }
  int64_t countOf(std::string_view name) const {
    return llvm::count_if(main.body, [&](const Operation& op) { return op.name() == name; });
  }
  int64_t countOversize(const target::Limits& limits) const {
    return llvm::count_if(main.body, [&](const Operation& op) { return exceeds(op, limits); });
  }

 private:
  std::unique_ptr<Module> module_;
  std::uint32_t count_ = 0;

 public:
  Function& main;
  OpBuilder builder;
};

/// The same on every platform.
struct Dice {
  int64_t operator()(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine() % (most - least + 1));
  }
  bool flip() { return engine() % 2 == 0; }
  Shape shape(int64_t rank, int64_t least, int64_t most) {
    Shape sizes(rank);
    for (int64_t& size : sizes) size = (*this)(least, most);
    return sizes;
  }
  Shape order(int64_t rank) {
    Shape axes = iota(rank);
    for (int64_t i = 1; i < rank; ++i) std::swap(axes[i], axes[(*this)(0, i)]);
    return axes;
  }

  std::mt19937 engine;
};

void forEachSeed(std::uint32_t count, llvm::function_ref<void(Dice&, Subject&)> test) {
  for (std::uint32_t seed = 1; seed <= count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice{std::mt19937(seed)};
    Subject subject;
    EXPECT_NO_THROW(test(dice, subject));
  }
}

/// Sizes and settings for a window along each spatial axis. None lies wholly in the padding.
struct Geometry {
  Geometry(Dice& dice, int64_t rank, bool dilates, bool padsEvenly) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      const bool isLarge = rank == 1 || (rank == 2 && dice.flip());
      taps.push_back(dice(1, isLarge ? 11 : 3));
      dilations.push_back(dilates && taps.back() < 6 ? dice(1, 2) : 1);
      strides.push_back(dice.flip() ? 1 : dice(2, 5));
      const int64_t span = (taps.back() - 1) * dilations.back() + 1;
      const int64_t before = dice.flip() ? 0 : dice(0, padsEvenly ? span / 2 : span - 1);
      pad.insert(pad.end(), {before, padsEvenly ? before : dice(0, span - 1)});
      input.push_back(span + (dice.flip() ? dice(0, 3) : dice(0, rank == 3 ? 12 : 30)));
    }
  }
  static Shape after(Shape leading, const Shape& spatial) {
    leading.insert(leading.end(), spatial.begin(), spatial.end());
    return leading;
  }

  Shape input, taps, strides, dilations, pad;
};

constexpr target::Limits small{.extent = 12,
                               .innerSize = 5,
                               .kernelHeight = 3,
                               .kernelWidth = 2,
                               .poolWidth = 3,
                               .batchOrChannels = 16};

TEST(Split, KeepsTheNumbersOfRandomPrograms) {
  int changed = 0;
  for (std::uint64_t seed = 1; seed <= 200 && !HasFailure(); ++seed) {
    const RandomProgram random = randomProgram(seed);
    if (random.functions.front().needsMeasuring || random.functions.size() > 1) continue;
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, random.describe()));
    const auto module = passes::workingCopy(random.program);
    passes::fixInputShapes(*module, random.functions.front().shapes);
    static constexpr std::string_view names[] = {"simplify", "precision", "defaults", "fp16",
                                                 "products", "simplify",  "layout",   "simplify"};
    passes::PassContext context{chip};
    passes::runPipeline({std::span(names).first(seed % 2 == 0 ? 4 : 8)}, *module, context);
    Function& main = *module->functions[0];
    const auto extent = static_cast<int64_t>(2 + seed % 3);
    const target::Limits tiny{extent, 2, 2, 2, 2, extent + 1};
    changed += passes::splitToFit(main, chip, tiny);
    passes::finish(*module);
    const RandomRun& run = random.functions.front().runs.front();
    EXPECT_EQ(run.faultIn(Interpreter(main).run(run.inputs)), std::nullopt);
    for (const Operation& op : main.body) {
      if (op.def()->axes != AxisRule::elementwise && !op.is(Op::matmul)) continue;
      if (op.def()->movesElements || op.result()->rank() > target::Limits::rank) continue;
      if (!passes::fitsAneButForSize(op, chip)) continue;
      const auto isCompressed = [](const Operand& o) {
        return o.value()->producer() && o.value()->producer()->def()->isCompressed;
      };
      EXPECT_TRUE(!exceeds(op, tiny) || llvm::any_of(op.operands(), isCompressed)) << op.name();
    }
  }
  EXPECT_GT(changed, 150);
}

TEST(Split, CuresRandomConvolutions) {
  forEachSeed(300, [](Dice& dice, Subject& s) {
    const int64_t rank = dice(1, 3);
    const Geometry g(dice, rank, true, false);
    const int64_t groups = dice(1, 2);
    const bool isDeep = groups == 1 && rank == 1 && dice.flip();
    const int64_t inputs = isDeep ? dice(10, 30) : groups == 1 ? dice(1, 2) : 1;
    const int64_t outputs = groups * (isDeep ? dice(10, 30) : 2);
    const Shape kernel = Geometry::after({outputs, inputs}, g.taps);
    Value* weight = dice.flip()
                        ? s.weight(kernel)
                        : s.quantized(kernel, Geometry::after({outputs}, Shape(rank + 1, 1)));
    const char* const padTypes[] = {"custom", "same", "same_lower", "valid"};
    s.expectCured(
        s.builder.create(
            Op::conv, {{"x", s.computed(Geometry::after({dice(1, 2), groups * inputs}, g.input))},
                       {"weight", weight},
                       {"bias", dice.flip() ? s.weight({outputs}) : nullptr},
                       {"groups", groups},
                       {"strides", g.strides},
                       {"dilations", g.dilations},
                       {"pad_type", padTypes[dice(0, 3)]},
                       {"pad", g.pad}}),
        small);
  });
}

TEST(Split, CuresRandomTransposedConvolutions) {
  forEachSeed(100, [](Dice& dice, Subject& s) {
    const int64_t rank = dice(1, 2);
    const Geometry g(dice, rank, true, false);
    const int64_t channels = rank == 1 ? dice(1, 20) : 2;
    Shape shape{1, rank == 1 ? dice(1, 20) : 2};
    Value* weight = s.weight(Geometry::after({channels, shape[1]}, g.taps));
    Shape input;
    for (int64_t i = 0; i < rank; ++i) {
      const int64_t span = (g.taps[i] - 1) * g.dilations[i] + 1;
      input.push_back(span + dice(0, rank == 1 ? 20 : 2));
      shape.push_back((input[i] - 1) * g.strides[i] + span - g.pad[2 * i] - g.pad[2 * i + 1] +
                      dice(0, g.strides[i] - 1));
    }
    s.expectCured(s.builder.create(Op::conv_transpose,
                                   {{"x", s.computed(Geometry::after({1, channels}, input))},
                                    {"weight", weight},
                                    {"bias", s.weight({shape[1]})},
                                    {"strides", g.strides},
                                    {"dilations", g.dilations},
                                    {"pad_type", "custom"},
                                    {"pad", g.pad},
                                    {"output_shape", shape}}),
                  {.extent = 16, .innerSize = 16, .kernelHeight = 2, .kernelWidth = 2});
  });
}

TEST(Split, CuresRandomPools) {
  forEachSeed(300, [](Dice& dice, Subject& s) {
    const bool overhangs = dice(0, 3) == 0;
    const Geometry g(dice, dice(1, 2), false, overhangs);
    const char* const names[] = {"max_pool", "max_pool", "avg_pool", "l2_pool"};
    const std::string_view name = names[dice(0, 3)];
    std::vector<NamedArgument> arguments{
        {"x", s.computed(Geometry::after({1, dice.flip() ? 2 : 18}, g.input))},
        {"kernel_sizes", g.taps},
        {"strides", g.strides},
        {"pad_type", "custom"},
        {"pad", g.pad},
        {"ceil_mode", overhangs}};
    if (name == "avg_pool") arguments.emplace_back("exclude_padding_from_average", dice.flip());
    Value* y = s.builder.createOp(opNamed(name), arguments).result();
    // An overhanging window may hold no input, or need a divisor that padding cannot give.
    overhangs ? s.split(y, small) : s.expectCured(y, small);
  });
}

TEST(Split, CuresRandomProducts) {
  forEachSeed(100, [](Dice& dice, Subject& s) {
    const Shape sizes = dice.shape(3, 1, 30);
    const auto operand = [&](int64_t outer, bool isInnerLast) {
      if (dice(0, 5) == 0) return s.computed({sizes[2]});
      return s.computed(
          Geometry::after(dice.shape(dice(0, 3), 1, 2),
                          isInnerLast ? Shape{outer, sizes[2]} : Shape{sizes[2], outer}));
    };
    const bool turnsX = dice.flip();
    const bool turnsY = dice.flip();
    Value* x = operand(sizes[0], !turnsX);
    Value* y = operand(sizes[1], turnsY);
    s.expectCured(s.builder.create(Op::matmul, {{"x", x},
                                                {"y", y},
                                                {"transpose_x", turnsX && x->rank() > 1},
                                                {"transpose_y", turnsY && y->rank() > 1}}),
                  small);
  });
}

TEST(Split, CuresRandomChainsAlongLongAxes) {
  forEachSeed(300, [](Dice& dice, Subject& s) {
    OpBuilder& b = s.builder;
    Value* x = s.computed(dice.shape(dice(1, 3), 1, 30));
    for (int step = 0; step < 3; ++step) {
      const int64_t axis = dice(0, x->rank() - 1);
      Shape shape = x->shape();
      const char* const modes[] = {"constant", "reflect", "replicate"};
      const char* const reductions[] = {"reduce_sum", "reduce_mean",    "reduce_max",
                                        "reduce_min", "reduce_l1_norm", "reduce_l2_norm"};
      switch (dice(0, 5)) {
        case 0: x = b.transpose(x, dice.order(x->rank())); break;
        case 1: x = b.create(Op::softmax, {{"x", x}, {"axis", axis}}); break;
        case 2:
          x = b.create(Op::pad, {{"x", x},
                                 {"pad", dice.shape(2 * std::min<int64_t>(x->rank(), 2), 0, 3)},
                                 {"mode", modes[dice(0, 2)]}});
          break;
        case 3:
          x = b.create(
              opNamed(reductions[dice(0, 5)]),
              {{"x", x}, {"axes", Shape{axis}}, {"keep_dims", x->rank() == 1 || dice.flip()}});
          break;
        case 4: {
          Shape begin(x->rank());
          begin[axis] = dice(0, shape[axis] / 2);
          x = b.create(Op::slice_by_index, {{"x", x},
                                            {"begin", begin},
                                            {"end", shape},
                                            {"stride", dice.shape(x->rank(), 1, 3)}});
          break;
        }
        default:
          if (axis > 0 && elementCount(shape) < 2000) {  // More would need too many pieces.
            shape[axis - 1] *= shape[axis];
            shape.erase(shape.begin() + axis);
          } else if (shape[0] % 2 == 0 && x->rank() < 4) {
            shape[0] /= 2;
            shape.insert(shape.begin() + dice(0, 1), 2);
          }
          x = b.reshape(x, shape);
      }
    }
    // The shares of a mean are rounded to fp16.
    s.expectCured(b.create(Op::add, {{"x", x}, {"y", s.weight(x->shape())}}), small, 2e-3);
  });
}

TEST(Split, LeavesNoHighRankBetweenTwoReshapes) {
  const target::Limits limits = target::limitsOf(chip);
  forEachSeed(300, [&](Dice& dice, Subject& s) {
    OpBuilder& b = s.builder;
    const Shape shape = dice.shape(dice(6, 8), 1, 3);
    Value* x = b.reshape(s.computed({elementCount(shape)}), shape);
    x = b.transpose(x, dice.order(x->rank()));
    const int64_t axis = dice(0, x->rank() - 1);
    Shape each(x->rank(), 1);
    switch (dice(0, 7)) {
      case 0: x = b.create(Op::softmax, {{"x", x}, {"axis", axis}}); break;
      case 1: x = b.create(Op::reduce_max, {{"x", x}, {"axes", Shape{axis}}}); break;
      case 2: x = b.create(Op::concat, {{"values", x}, {"values", x}, {"axis", axis}}); break;
      case 3:
        each[axis] = x->shape()[axis];
        x = b.create(Op::mul, {{"x", x}, {"y", s.weight(Shape(each.begin() + axis, each.end()))}});
        break;
      case 4:
        each[axis] = 2;
        x = b.create(Op::tile, {{"x", x}, {"reps", each}});
        break;
      case 5: x = b.create(Op::matmul, {{"x", x}, {"y", x}, {"transpose_y", true}}); break;
      case 6: x = b.create(Op::pad, {{"x", x}, {"pad", Shape{1, 2}}}); break;
      default: {
        Shape begin(x->rank());
        begin[axis] = x->shape()[axis] - 1;
        x = b.create(Op::slice_by_size,
                     {{"x", x}, {"begin", begin}, {"size", Shape(x->rank(), -1)}});
      }
    }
    s.split(b.reshape(x, {elementCount(x->shape())}), limits);
    EXPECT_EQ(s.countOversize(limits), 0);
  });
}

TEST(Split, CutsCompressedWeightsBetweenTheirBlocks) {
  Subject s;
  s.expectCured(s.builder.create(Op::conv, {{"x", s.input({1, 20, 1, 2})},
                                            {"weight", s.quantized({35, 20, 1, 1}, {7, 2, 1, 1})}}),
                small);
  EXPECT_EQ(s.countOf("conv"), 8);
  EXPECT_EQ(s.countOf("constexpr_blockwise_shift_scale"), 8);
}

TEST(Split, BundlesTheManyPartsOfAnOversizeOutput) {
  const target::Limits limits = target::limitsOf(Chip::m1);
  Subject s;
  std::vector<NamedArgument> arguments{{"axis", 1}};
  for (int i = 0; i < 300; ++i) arguments.emplace_back("values", s.computed({1, 100}));
  s.expectCured(s.builder.createOp(Op::concat, arguments).result(), limits);
  EXPECT_EQ(s.main.body.rbegin()->operandList("values").size(), 2);
  EXPECT_EQ(s.countOversize(limits), 1);
}

TEST(Split, FitsAVocabularyOnEachChip) {
  constexpr int64_t words = 151936;
  for (const Chip target : {Chip::m1, Chip::m4}) {
    const target::Limits limits = target::limitsOf(target);
    Subject s;
    OpBuilder& b = s.builder;
    Value* weight = target == Chip::m1 ? s.quantized({words, 2, 1, 1}, {words, 1, 1, 1})
                                       : s.weight({words, 2, 1, 1});
    // Scores this even add up to more than fp16 holds.
    Value* x = b.create(Op::mul, {{"x", s.input({1, 2, 1, 2})}, {"y", 0.05}});
    Value* scores = b.create(Op::conv, {{"x", x}, {"weight", weight}, {"bias", s.weight({words})}});
    scores = b.reshape(b.transpose(scores, {0, 2, 3, 1}), {1, 2, words});
    s.expectCured(b.create(Op::softmax, {{"x", b.create(Op::mul, {{"x", scores}, {"y", 0.5}})}}),
                  limits);
    EXPECT_EQ(s.countOf("conv"), target == Chip::m1 ? 10 : 3);
    EXPECT_EQ(s.countOversize(limits), 1) << "the concat that joins the output";
  }
}

}  // namespace
}  // namespace milane::test
