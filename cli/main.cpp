// Turns each way of ending into a message and an exit status.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "command_line.h"
#include "terminal.h"

namespace milane::cli {
namespace {

enum ExitStatus { done = 0, badModel = 1, badUsage = 2, badDevice = 3 };

/// A failure that has no Diagnostic of the library's behind it.
void reportPlain(std::string code, std::string message, std::string fix) {
  Diagnostic error;
  error.code = std::move(code);
  error.message = std::move(message);
  error.fix = std::move(fix);
  report(error);
}

ExitStatus run(std::span<char*> words) {
  if (words.empty()) {
    printAside(overview());
    return badUsage;
  }
  try {
    runCommandLine(words);
    return done;
  } catch (const UsageError& error) {
    const Command* command = commandNamed(words.front());
    reportPlain("usage", error.what(),
                "see `milane " + (command ? std::string(command->name) + " " : "") + "--help`");
    return badUsage;
  } catch (const AlreadyReported&) {
    return badModel;
  } catch (const Error& error) {
    for (const Diagnostic& diagnostic : error.diagnostics()) report(diagnostic);
    return dynamic_cast<const DeviceError*>(&error) ? badDevice : badModel;
  }
}

}  // namespace
}  // namespace milane::cli

int main(int argc, char** argv) {
  using namespace milane::cli;
  // Passing the file size limit is then a failed write, which is reported and cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run({argv + std::min(argc, 1), argv + argc});
  } catch (const std::bad_alloc&) {
    std::fputs("milane: error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    reportPlain("internal", std::string("internal error: ") + error.what(),
                "this is a fault in milane; please report it, with the model if you can");
  } catch (...) {
    std::fputs("milane: error: internal error of an unknown kind\n", stderr);
  }
  return badModel;
}
