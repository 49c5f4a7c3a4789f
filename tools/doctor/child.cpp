// The request goes to the child's standard input, and the outcome comes back on one marked line of
// its standard output, where Apple's frameworks may print too. Both ends are the same program.
#include "tools/doctor/child.h"

#include <optional>
#include <system_error>

#include <llvm/ADT/StringExtras.h>

#include "support/diagnostics.h"
#include "support/json_writer.h"
#include "tools/process.h"

namespace milane::probing {
namespace {

constexpr std::string_view outcomeMark = "\nmilane-doctor-outcome ";

/// Paths and Apple's errors need not be UTF-8, as JSON's strings must.
std::string bytesIn(const Json& hexadecimal) {
  std::string bytes;
  if (llvm::tryGetFromHex(hexadecimal.get<std::string>(), bytes)) return bytes;
  fail({}, Code::badOption, "expected hexadecimal digits, but found {}", hexadecimal.dump());
}

std::string requestText(const std::string& name, const Setting& setting) {
  Json shapes = Json::object();
  for (const auto& [input, shape] : setting.model.shapes) shapes[llvm::toHex(input)] = shape;
  return jsonText({{"name", name},
                   {"route", setting.route},
                   {"chip", toString(setting.chip)},
                   {"scratch", llvm::toHex(setting.scratch.string())},
                   {"model", llvm::toHex(setting.model.path.string())},
                   {"inputs", llvm::toHex(setting.model.inputs.string())},
                   {"function", llvm::toHex(setting.model.function)},
                   {"shapes", shapes}});
}

Setting settingIn(const Json& request) {
  Setting setting{.route = request.at("route").get<Route>(),
                  .chip = parseChip(request.at("chip").get<std::string>()),
                  .scratch = bytesIn(request.at("scratch")),
                  .model = {bytesIn(request.at("model")), bytesIn(request.at("inputs")),
                            bytesIn(request.at("function"))}};
  for (const auto& entry : request.at("shapes").items()) {
    setting.model.shapes[bytesIn(entry.key())] = entry.value().get<Shape>();
  }
  return setting;
}

std::string outcomeLine(const Outcome& outcome) {
  const Json fields{{"verdict", outcome.verdict},
                    {"detail", llvm::toHex(outcome.detail)},
                    {"loaded", outcome.didLoad},
                    {"figures", outcome.figures},
                    {"aside", llvm::toHex(outcome.aside)}};
  return fmt::format("{}{}\n", outcomeMark, fields.dump());
}

/// Nothing if the line is missing or cut short.
std::optional<Outcome> outcomeIn(llvm::StringRef printed) {
  const llvm::StringRef line = printed.rsplit(outcomeMark).second.split('\n').first;
  const Json fields = Json::parse(line.begin(), line.end(), nullptr, false);
  if (!fields.is_object()) return std::nullopt;
  return Outcome{fields.at("verdict").get<Verdict>(), bytesIn(fields.at("detail")),
                 fields.at("loaded").get<bool>(), fields.at("figures").get<std::string>(),
                 bytesIn(fields.at("aside"))};
}

/// The last few whole lines. A part of one might hold a part of a path, which nothing would know.
std::string lastWordsIn(llvm::StringRef errors) {
  constexpr std::size_t most = 1000;
  errors = errors.trim();
  return (errors.size() > most ? errors.take_back(most).split('\n').second : errors).str();
}

}  // namespace

Outcome examineInChild(const std::vector<std::string>& command, const std::string& name,
                       const Setting& setting, std::chrono::seconds limit) {
  tools::Ending ending;
  try {
    ending = tools::runProcess(command, requestText(name, setting),
                               static_cast<unsigned>(limit.count()));
  } catch (const std::system_error& error) {
    return {Verdict::failed, fmt::format("cannot start a process: {}", error.what())};
  }
  const std::optional<Outcome> answer = outcomeIn(ending.out);
  // A call that never returned may also keep the child from ending well.
  if (answer && (ending.status == 0 || answer->verdict == Verdict::hung)) return *answer;

  Outcome outcome{Verdict::crashed, "", false};
  if (ending.cause.starts_with("Child timed out")) {
    outcome.verdict = Verdict::hung;
    outcome.detail = fmt::format("it was stopped after {}", countOf(limit.count(), "second"));
  } else if (ending.status < 0) {
    outcome.detail = fmt::format("its process ended with: {}", ending.cause);
  } else {
    outcome.detail = fmt::format("its process exited with status {}", ending.status);
  }
  if (answer) outcome.detail += fmt::format(", after the verdict '{}'", nameOf(answer->verdict));
  const std::string lastWords = lastWordsIn(ending.err);
  if (!setting.model.path.empty()) {
    outcome.aside = lastWords;
  } else if (!lastWords.empty()) {
    outcome.detail += "; it last said: " + lastWords;
  }
  return outcome;
}

}  // namespace milane::probing

namespace milane::tools {

std::string answerDoctor(std::string_view request) {
  using namespace probing;
  std::string name;
  Setting setting;
  try {
    const Json fields = Json::parse(request);
    name = fields.at("name").get<std::string>();
    setting = settingIn(fields);
  } catch (const Json::exception& error) {
    fail({}, Code::badOption, "this is no request of the doctor's: {}", error.what());
  }
  const Examination examination = examinationNamed(name);
  try {
    return outcomeLine(examination.perform(setting));
  } catch (const Error& error) {
    return outcomeLine({Verdict::failed, reasonOf(error)});
  }
}

}  // namespace milane::tools
