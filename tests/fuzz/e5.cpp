// The E5 reader. What it accepts must be recognised as E5, and list as plain text of a size that is
// in proportion to the file's.
#include "formats/e5/e5.h"

#include <algorithm>

#include "formats/e5/recognition.h"
#include "fuzz/harness/target.h"
#include "harness/e5_files.h"
#include "milane/error.h"
#include "tools/e5.h"

namespace milane::fuzz {
namespace {

bool listE5(std::string_view input) {
  const bool isRecognised = formats::hasE5Magic(input);
  formats::E5 e5;
  try {
    e5 = formats::readE5(input, {});
  } catch (const Error&) {
    return false;
  }
  require(isRecognised, "a file that can be read is not recognised");
  const std::string listing = tools::listingOf(e5);
  require(listing.size() <= 4096 * input.size(), "{} bytes are listed in {}", input.size(),
          listing.size());
  const auto isControl = [](unsigned char byte) {
    return (byte < 0x20 && byte != '\n') || byte == 0x7F;
  };
  require(std::ranges::none_of(listing, isControl), "the listing holds a control character");
  return true;
}

std::vector<std::string> e5Seeds() {
  return {test::e5File(), test::e5File({.opcode = 12, .padding = 3}),
          test::e5File({.opcode = 2, .blocks = {{4}, {6, 6}}, .functions = 3}),
          test::e5File({.input = "\x1b[2J\xff", .inputFamily = 9, .stateKind = 7, .opcode = 99})};
}

}  // namespace

const Target target{.seeds = e5Seeds, .run = listE5};

}  // namespace milane::fuzz
