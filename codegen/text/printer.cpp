#include "codegen/text/printer.h"

#include <algorithm>
#include <cassert>

#include "codegen/text/literal_text.h"
#include "ir/spelling.h"

namespace milane::codegen {
namespace {

using namespace ir;

/// Things to print, each under the name that decides its place.
template <class T>
class NamedList {
 public:
  struct Entry {
    std::string_view name;
    const T* item;
  };

  void add(std::string_view name, const T& item) { entries_.push_back({name, &item}); }

  /// By byte value. Entries of one name keep their order.
  std::span<const Entry> sorted() {
    if (!std::ranges::is_sorted(entries_, {}, &Entry::name)) {
      std::ranges::stable_sort(entries_, {}, &Entry::name);
    }
    return {entries_.data(), entries_.size()};
  }

 private:
  llvm::SmallVector<Entry, 8> entries_;
};

NamedList<Literal> listOf(const Attributes& attributes) {
  NamedList<Literal> list;
  for (const auto& [name, value] : attributes) list.add(name, value);
  return list;
}

const Literal& literalOf(const Value& value) {
  assert(value.producer() && value.producer()->literal());
  return *value.producer()->literal();
}

class Printer {
 public:
  explicit Printer(Version version) : version_(version) {}

  std::string program(const Module& module) && {
    out_ += version_ == Version::v1_0 ? "program(1.0)" : "program(1.3)";
    attributes("\n", listOf(module.attributes));
    out_ += "\n{\n";
    NamedList<Function> functions;
    for (const auto& each : module.functions) functions.add(each->name, *each);
    for (const auto& entry : functions.sorted()) function(*entry.item);
    out_ += '}';
    return std::move(out_);
  }

 private:
  static constexpr int tab = 4;

  template <class Range, class Print>
  void commaSeparated(const Range& items, Print printOne) {
    bool isFirst = true;
    for (const auto& item : items) {
      if (!isFirst) out_ += ", ";
      isFirst = false;
      printOne(item);
    }
  }

  void function(const Function& function) {
    out_.append(tab, ' ').append("func ").append(function.name);
    opset(function.opset);
    NamedList<Value> inputs;
    for (const Value& input : function.body.params()) inputs.add(input.name, input);
    out_ += '(';
    commaSeparated(inputs.sorted(), [&](const auto& entry) { declaration(*entry.item); });
    out_ += ')';
    attributes(" ", listOf(function.attributes));
    body(function.body, 2 * tab);
    out_ += ";\n";
  }

  /// `indent` is that of the closing brace.
  void body(const Block& block, int indent) {
    out_ += " {\n";
    for (const Operation& op : block) {
      if (!op.isInline) statement(op, indent + tab);
    }
    out_.append(indent, ' ').append("} -> (");
    commaSeparated(block.outputs(), [&](const Operand& output) { out_ += output.value()->name; });
    out_ += ')';
  }

  void statement(const Operation& op, int indent) {
    out_.append(indent, ' ');
    declarations(op.results());
    if (op.resultCount() > 0) out_ += " = ";
    out_ += op.name();
    if (op.opset) opset(*op.opset);

    NamedList<Value> passed;
    NamedList<Literal> attached = listOf(op.attributes);
    for (const Operand& operand : op.operands()) {
      if (operand.asAttribute) {
        attached.add(operand.param, literalOf(*operand.value()));
      } else {
        passed.add(operand.param, *operand.value());
      }
    }
    arguments(passed.sorted());
    attributes("", std::move(attached));

    for (const Block& block : op.blocks()) {
      out_.append("\n").append(indent + tab, ' ').append("(");
      declarations(block.params());
      out_ += ')';
      body(block, indent + tab);
    }
    out_ += ";\n";
  }

  /// Neighbours of one name are a variadic argument, in parentheses.
  void arguments(std::span<const NamedList<Value>::Entry> entries) {
    out_ += '(';
    while (!entries.empty()) {
      std::size_t count = 1;
      while (count < entries.size() && entries[count].name == entries.front().name) ++count;
      out_.append(entries.front().name).append(count > 1 ? " = (" : " = ");
      commaSeparated(entries.first(count), [&](const auto& entry) { use(*entry.item); });
      if (count > 1) out_ += ')';
      entries = entries.subspan(count);
      if (!entries.empty()) out_ += ", ";
    }
    out_ += ')';
  }

  /// An empty list prints as nothing, not even `lead`.
  void attributes(std::string_view lead, NamedList<Literal> list) {
    const auto entries = list.sorted();
    if (entries.empty()) return;
    out_.append(lead).append("[");
    commaSeparated(entries, [&](const auto& entry) {
      out_.append(entry.name).append(" = ");
      printLiteral(out_, *entry.item, version_);
    });
    out_ += ']';
  }

  void use(const Value& value) {
    if (value.producer() && value.producer()->isInline) {
      printLiteral(out_, literalOf(value), version_);
    } else {
      out_ += value.name;
    }
  }

  template <class Range>
  void declarations(const Range& values) {
    commaSeparated(values, [&](const Value& value) { declaration(value); });
  }

  void declaration(const Value& value) {
    value.type.print(out_, version_);
    out_.append(" ").append(value.name);
  }

  void opset(Opset opset) { out_.append("<").append(nameOf(opset)).append(">"); }

  std::string out_;
  Version version_;
};

}  // namespace

std::string print(const Module& module) {
  const std::unique_ptr<Module> respelled = withSpelledPorts(module);
  return Printer(module.version).program(respelled ? *respelled : module);
}

}  // namespace milane::codegen
