// The builder: graphs, values and control flow.
#include "arrays.h"
#include "calls.h"
#include "ir/builder/graph_builder.h"
#include "module.h"
#include "support/diagnostics.h"

namespace milane::python {
namespace {

using Values = std::vector<Value>;

/// It refers to the names in `given`.
NamedArguments argumentsFrom(const nb::dict& given) {
  NamedArguments arguments;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string_view>(key);
    const bool isType = name.ends_with("dtype") && !value.is_none();
    arguments.emplace_back(name, isType ? Argument(dtypeFrom(value)) : argumentFrom(value));
  }
  return arguments;
}

Value binaryOp(std::string_view op, nb::handle x, nb::handle y) {
  const Where where = callerLine();
  const auto operand = [&](nb::handle given) -> Argument {
    // MIL's division of integers truncates, and numpy's does not.
    Value value;
    if (op != "real_div" || !nb::try_cast(given, value) || !ir::isInteger(value.dtype()))
      return argumentFrom(given);
    return ir::GraphBuilder::apply("cast", {{"x", value}, {"dtype", fp32}}, where).front();
  };
  return ir::GraphBuilder::apply(op, {{"x", operand(x)}, {"y", operand(y)}}, where).front();
}

Subscript::Entry entryFrom(nb::handle given) {
  if (given.is(nb::ellipsis())) return Ellipsis{};
  const auto integer = [](nb::handle index) {
    std::int64_t number = 0;
    if (nb::isinstance<nb::bool_>(index) || !nb::try_cast(index, number)) {
      fail(callerLocation(), Code::graphMisuse,
           "a subscript takes integers, slices and `...`; use ops.gather or ops.expand_dims for "
           "more");
    }
    return number;
  };
  if (!nb::isinstance<nb::slice>(given)) return integer(given);
  const auto bound = [&](const char* name) {
    const nb::object part = given.attr(name);
    return part.is_none() ? std::nullopt : std::optional(integer(part));
  };
  return Slice{bound("start"), bound("stop"), bound("step").value_or(1)};
}

Value subscripted(const Value& x, nb::handle given) {
  std::vector<Subscript::Entry> entries;
  for (const nb::handle entry :
       nb::isinstance<nb::tuple>(given) ? nb::borrow<nb::tuple>(given) : nb::make_tuple(given)) {
    entries.push_back(entryFrom(entry));
  }
  return x[Subscript(entries, callerLine())];
}

Shape sizesFrom(const std::vector<std::optional<std::int64_t>>& sizes) {
  Shape shape;
  for (const auto& size : sizes) shape.push_back(size.value_or(unknownSize));
  return shape;
}

void bindOperators(nb::class_<Value>& values) {
  for (const auto& [name, op] : {std::pair("add", "add"),
                                 {"sub", "sub"},
                                 {"mul", "mul"},
                                 {"truediv", "real_div"},
                                 {"floordiv", "floor_div"},
                                 {"mod", "mod"},
                                 {"pow", "pow"},
                                 {"matmul", "matmul"},
                                 {"and", "logical_and"},
                                 {"or", "logical_or"},
                                 {"xor", "logical_xor"}}) {
    values.def(fmt::format("__{}__", name).c_str(),
               [op = op](nb::handle x, const AnyArgument& y) { return binaryOp(op, x, y); });
    values.def(fmt::format("__r{}__", name).c_str(),
               [op = op](nb::handle y, const AnyArgument& x) { return binaryOp(op, x, y); });
  }
  for (const auto& [name, op] : {std::pair("__eq__", "equal"),
                                 {"__ne__", "not_equal"},
                                 {"__lt__", "less"},
                                 {"__le__", "less_equal"},
                                 {"__gt__", "greater"},
                                 {"__ge__", "greater_equal"}}) {
    values.def(
        name, [op = op](nb::handle x, const AnyArgument& y) { return binaryOp(op, x, y); },
        nb::is_operator());
  }
  values.def("__neg__", [](nb::handle x) { return binaryOp("mul", x, nb::int_(-1)); })
      .def("__invert__", [](nb::handle x) { return binaryOp("logical_not", x, nb::none()); })
      .def("__getitem__", subscripted, "index"_a.none(),
           "As in numpy, with integers, slices and `...`.")
      .def("__bool__", [](const Value&) -> bool {
        fail(callerLocation(), Code::graphMisuse,
             "a Value has no truth until the model runs; use milane.cond or ops.select");
      });
  // So that `array + value` comes here, and `for` does not count up through subscripts.
  values.attr("__array_ufunc__") = nb::none();
  values.attr("__iter__") = nb::none();
}

void bindGraph(nb::class_<Graph>& graphs) {
  using Sizes = std::vector<std::optional<std::int64_t>>;
  graphs.def(nb::init<>())
      .def(
          "function",
          [](Graph& g, std::string_view name) { return g.function(name, callerLine()); }, "name"_a,
          "Another function of the same program.")
      .def(
          "input",
          [](Graph& g, std::string_view name, const AnyDType& dtype, const Sizes& shape) {
            return g.input(name, dtypeFrom(dtype), sizesFrom(shape), callerLine());
          },
          "name"_a, "dtype"_a, "shape"_a, "A size of None is known only at run time.")
      .def(
          "state",
          [](Graph& g, std::string_view name, const AnyDType& dtype, const Shape& shape) {
            return g.state(name, dtypeFrom(dtype), shape, callerLine());
          },
          "name"_a, "dtype"_a, "shape"_a,
          "A tensor that lasts from one run of a Session to the next. It starts as zeros.")
      .def(
          "output",
          [](Graph& g, std::string_view name, const Value& value) {
            g.output(name, value, callerLine());
          },
          "name"_a, "value"_a)
      .def(
          "constant",
          [](Graph& g, const AnyArray& array, const std::optional<AnyDType>& dtype) {
            return g.constant(dtype ? constantFrom(array, dtypeFrom(*dtype)) : constantFrom(array),
                              callerLine());
          },
          "array"_a, "dtype"_a = nb::none())
      .def(
          "parameter",
          [](Graph& g, std::string_view name, const AnyArray& initial) {
            return g.parameter(name, constantFrom(initial), callerLine());
          },
          "name"_a, "initial"_a, "A weight that a Trainer may change.")
      .def(
          "op",
          [](Graph& g, std::string_view op, const nb::kwargs& arguments) {
            return g.op(op, argumentsFrom(arguments), callerLine());
          },
          "Calls an op by its MIL name, and returns all of its results.")
      .def(
          "call",
          [](Graph& g, const Program& program, const nb::dict& inputs, std::string_view function) {
            NamedArguments arguments;
            for (const auto [name, value] : inputs)
              arguments.emplace_back(nb::cast<std::string_view>(name), argumentFrom(value));
            return g.call(program, arguments, function, callerLine());
          },
          "program"_a, "inputs"_a, "function"_a = "",
          nb::sig("def call(self, program: Program, inputs: dict[str, milane.types.Argument], "
                  "function: str = '') -> dict[str, Value]"),
          "Copies a function of `program` into this one, and returns its outputs.")
      .def(
          "scope",
          [](Graph& g, std::string_view name, const std::function<nb::any()>& body) {
            return g.scope(name, body);
          },
          "name"_a, "body"_a,
          "Returns `body()`. The names of the values that it makes start with `name`.")
      .def(
          "program", [](const Graph& g) { return Program(g); }, "The whole program as it stands.")
      .def("_repr_svg_",
           [](nb::handle g) { return imported("milane.pictures", "svg_for_notebook")(g); });
}

}  // namespace

Argument argumentFrom(nb::handle given) {
  if (given.is_none()) return {};
  if (nb::isinstance<Value>(given)) return nb::cast<Value>(given);
  if (nb::isinstance<nb::str>(given)) return nb::cast<std::string>(given);
  if (nb::isinstance<nb::list>(given) || nb::isinstance<nb::tuple>(given)) {
    if (Shape integers; nb::try_cast(given, integers, false)) return integers;
    if (Values values; nb::try_cast(given, values, false)) return values;
    return constantFrom(given);
  }
  if (nb::isinstance<nb::bool_>(given)) return nb::cast<bool>(given);
  if (nb::isinstance(given, imported("numbers", "Integral"))) {
    if (std::int64_t integer = 0; nb::try_cast(given, integer)) return integer;
  }
  if (nb::isinstance(given, imported("numbers", "Real"))) return nb::cast<double>(given);
  return constantFrom(given);
}

void bindGraphs(nb::module_& module) {
  nb::class_<Graph> graphs(module, "Graph",
                           "One function of a program under construction. Types are inferred at "
                           "each call, and a wrong call leaves the program as it was.");
  nb::class_<Value> values(module, "Value",
                           "A tensor in a Graph, whose type is known and whose elements are not.");
  values.def_prop_ro("dtype", [](const Value& x) { return x.dtype(); })
      .def_prop_ro(
          "shape", [](const Value& x) { return shapeTuple(x.shape()); },
          "With -1 for a size that is known only at run time.")
      .def_prop_ro("graph", [](const Value& x) { return x.graph(); })
      .def(
          "named",
          [](const Value& x, std::string_view name) { return x.named(name, callerLine()); },
          "name"_a, "Names it in the printed program.")
      .def("__repr__", [](const Value& x) {
        return fmt::format("<Value {} {}>", x.dtype(), ir::shapeText(x.shape()));
      });
  bindOperators(values);
  bindGraph(graphs);

  module.def("apply", [](std::string_view op, const nb::kwargs& arguments) {
    return ir::GraphBuilder::apply(op, argumentsFrom(arguments), callerLine());
  });
  module.def("cond", [](const Value& pred, const std::function<Values()>& ifTrue,
                        const std::function<Values()>& ifFalse) {
    return cond(pred, ifTrue, ifFalse, callerLine());
  });
  module.def("while_loop", [](const Values& start, const std::function<Value(Values)>& condition,
                              const std::function<Values(Values)>& body) {
    return while_loop(start, condition, body, callerLine());
  });
}

}  // namespace milane::python
