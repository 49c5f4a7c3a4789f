#include "milane/package.h"

#include "codegen/package/writer.h"
#include "ir/clone.h"
#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "passes/ane/partition.h"
#include "passes/ane/state.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "runtime/ane/host.h"

namespace milane {
namespace {

/// Makes an error of each op that would need a CPU step.
void forbidCpuOps(const ir::Module& module, passes::PassContext& context) {
  const std::unique_ptr<ir::Module> copy = ir::clone(module);
  for (const auto& function : copy->functions) {
    passes::exposeStates(*function);
    for (auto& step : passes::partition(*function, module.version, context.target)) {
      for (Diagnostic& cause : step.causes) {
        cause.severity = Severity::error;
        context.diagnostics.add(std::move(cause));
      }
    }
  }
}

/// Core ML is used to the arguments that coremltools fills in, and may not know their defaults. The
/// `defaults` pass covers only the ops that suit the ANE.
void writeAllDefaults(ir::Function& function) {
  ir::OpBuilder builder(function.opset, function.body.terminator());
  function.body.walk([&](ir::Operation& op) {
    if (!op.def() || op.def()->takesAttributes) return;
    builder.moveBefore(op);
    for (const ir::Param& param : op.def()->params) {
      if (!param.hasDefault() || op.operand(param.name)) continue;
      Tensor value = ir::StaticCall(op).tensor(param.name);
      op.setOperand(param.name, builder.constant(std::move(value)));
    }
  });
}

void openPorts(const ir::Function& function, passes::PassContext& context) {
  for (const ir::Value& input : function.body.params()) {
    if (input.type.isTensor()) context.openPorts.insert(input.name);
  }
  for (const ir::Operand& output : function.body.outputs()) context.openPorts.insert(output.param);
}

}  // namespace

void savePackage(const Program& program, const std::filesystem::path& folder) {
  const std::unique_ptr<ir::Module> module = passes::workingCopy(program);
  for (const auto& function : module->functions) writeAllDefaults(*function);
  passes::finish(*module);
  codegen::writePackage(*module, folder);
}

Program compileForPackage(const Program& program, const CompileOptions& options) {
  if (options.interleave) {
    fail({}, Code::badOption, "a package cannot have interleaved ports");
  }
  std::unique_ptr<ir::Module> module = passes::workingCopy(
      program, options.function.empty() ? nullptr : &program.module().function(options.function));
  passes::PassContext context{options.target.value_or(ane::hostChip().value_or(Chip::m1))};
  if (!options.shapes.empty()) passes::fixInputShapes(*module, options.shapes);
  for (const auto& function : module->functions) {
    passes::warnOfFlexibleInputs(*function, context.diagnostics);
    if (options.channelsFirstIo) openPorts(*function, context);
  }
  passes::runPipeline(passes::compilePipeline(), *module, context, options.passes);
  if (options.aneOnly) forbidCpuOps(*module, context);
  passes::finish(*module);
  context.diagnostics.flush(options.onWarning);
  return Program(std::move(module));
}

}  // namespace milane
