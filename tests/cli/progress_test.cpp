// Runs the built command on a pseudo-terminal.
#include <array>
#include <cstdlib>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/scratch.h"

namespace milane {
namespace {

constexpr std::string_view erasure = "\r\x1b[K";
constexpr unsigned short terminalColumns = 60;

/// What reached the terminal.
struct Screen {
  /// Each progress line that was drawn, and then erased.
  std::string progress;
  /// Everything else, with plain newlines.
  std::string rest;

  explicit Screen(std::string bytes) {
    for (std::size_t at = 0; (at = bytes.find(erasure, at)) != std::string::npos;) {
      bytes.erase(at, erasure.size());
      if (bytes[at] != '[') continue;
      const std::string line = bytes.substr(at, bytes.find(erasure, at) - at);
      EXPECT_LT(at + line.size(), bytes.size()) << "never erased: " << line;
      EXPECT_EQ(line.find('\n'), std::string::npos) << "not erased before other output: " << line;
      EXPECT_LT(line.size(), terminalColumns) << line;
      progress += line + '\n';
      bytes.erase(at, line.size());
    }
    std::erase(bytes, '\r');
    rest = bytes;
  }
};

class ProgressLine : public testing::Test {
 protected:
  /// Runs a line of `sh` in the scratch folder, with the command as `$0`.
  Screen onTerminal(const std::string& line) const {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    EXPECT_TRUE(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    const int device = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    winsize size{};
    size.ws_col = terminalColumns;
    EXPECT_EQ(ioctl(device, TIOCSWINSZ, &size), 0);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (const int stream : {1, 2}) posix_spawn_file_actions_adddup2(&files, device, stream);
    std::array<std::string, 5> words{
        "sh", "-c",
        "cd \"$1\"; export TERM=xterm NO_COLOR=1 MILANE_ANE_LIBRARY=./absent.so; " + line,
        MILANE_COMMAND, scratch.path().string()};
    std::array<char*, 6> pointers{};
    for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    std::array<char*, 1> environment{};
    pid_t child = 0;
    EXPECT_EQ(posix_spawn(&child, "/bin/sh", &files, nullptr, pointers.data(), environment.data()),
              0);
    posix_spawn_file_actions_destroy(&files);
    close(device);

    std::string bytes;
    std::array<char, 4096> piece{};
    for (ssize_t count = 0; (count = read(terminal, piece.data(), piece.size())) > 0;) {
      bytes.append(piece.data(), count);
    }
    waitpid(child, nullptr, 0);
    close(terminal);
    return Screen(bytes);
  }

  void SetUp() override {
    scratch.write("a.mil", R"(program(1.3) {
      func main<ios18>(tensor<fp32, [1, 2]> x) {
        tensor<fp32, [1, 2]> y = add(x = x, y = x);
      } -> (y);
    })");
    scratch.write("bad.mil", "program(");
  }

  test::Scratch scratch;
};

TEST_F(ProgressLine, ShowsOnATerminalAndLeavesWhatAPipeGets) {
  for (const auto& [arguments, activity] : {
           std::pair{"opt a.mil -o out", "Writing out"},
           {"opt a.mil -o out --print-after all", "Running passes: 2 done"},
           {"compile a.mil -o out", "Running attempt 1 on the simulator"},
           {"compile a.mil -o out --no-measure", "Running passes: 1 done"},
           {"compile bad.mil -o out", "Reading bad.mil"},
           {"check a.mil bad.mil a.mil", "Checking 3 of 3: a.mil"},
           {"check a.mil a.mil --format json", "Checking 2 of 2"},
           {"doctor", "Probing"},
       }) {
    SCOPED_TRACE(arguments);
    const std::string line = std::string("\"$0\" ") + arguments;
    const Screen shown = onTerminal(line);
    const Screen piped = onTerminal(line + " 2>&1 | cat");
    EXPECT_NE(shown.progress.find(activity), std::string::npos) << shown.progress;
    EXPECT_EQ(piped.progress, "");
    EXPECT_EQ(shown.rest, piped.rest);
  }
}

TEST_F(ProgressLine, IsErasedBeforeTheFiguresOfBench) {
  const Screen screen = onTerminal(R"("$0" bench a.mil --runs 3)");
  EXPECT_NE(screen.progress.find("Timing 3 runs of a.mil"), std::string::npos);
  EXPECT_TRUE(screen.rest.starts_with("Device")) << screen.rest;
}

TEST_F(ProgressLine, IsQuietInAPipeInAFileAndOnADumbTerminal) {
  for (const char* line :
       {R"("$0" check a.mil a.mil | cat)", R"("$0" check a.mil a.mil 2>log; cat log)",
        R"(TERM=dumb "$0" check a.mil a.mil)", R"("$0" check a.mil)"}) {
    const Screen screen = onTerminal(line);
    EXPECT_EQ(screen.progress, "") << line;
    EXPECT_TRUE(screen.rest.starts_with("No errors")) << screen.rest;
  }
}

TEST_F(ProgressLine, DoctorShowsItsTextBesideJsonOnlyOnATerminal) {
  EXPECT_TRUE(onTerminal(R"("$0" doctor --format json >out)").rest.starts_with("System"));
  const Screen logged = onTerminal(R"("$0" doctor --format json >out 2>log; head -1 log)");
  EXPECT_NE(logged.rest.find("[no-device]"), std::string::npos) << logged.rest;
}

TEST_F(ProgressLine, KeepsAnAwkwardNameOnOneRow) {
  const Screen screen = onTerminal("\"$0\" check a.mil 'two\nrows" + std::string(100, 'x') + "'");
  EXPECT_NE(screen.progress.find("two?rowsxxx"), std::string::npos) << screen.progress;
}

}  // namespace
}  // namespace milane
