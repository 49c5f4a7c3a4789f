// The .hwx reader. What it accepts must have its tasks inside the file, and list as plain text.
#include "formats/hwx/hwx.h"

#include <algorithm>

#include "fuzz/harness/target.h"
#include "harness/hwx_files.h"
#include "milane/error.h"
#include "tools/listing.h"

namespace milane::fuzz {
namespace {

bool listHwx(std::string_view input) {
  formats::Hwx hwx;
  try {
    hwx = formats::readHwx(input, {});
  } catch (const Error&) {
    return false;
  }
  require(hwx.taskBytes <= input.size(), "the tasks are larger than the file");
  for (const std::uint64_t offset : hwx.tasks.value_or(std::vector<std::uint64_t>())) {
    require(offset < hwx.taskBytes, "a task at {} is outside its section", offset);
  }
  const auto isControl = [](unsigned char byte) {
    return (byte < 0x20 && byte != '\n') || byte == 0x7F;
  };
  require(std::ranges::none_of(tools::listingOf(hwx), isControl),
          "the listing holds a control character");
  return true;
}

std::vector<std::string> hwxSeeds() {
  return {test::hwxFile(), test::hwxFile({.hasShapeSymbols = false}),
          test::hwxFile({.subtype = 7, .hasWideBindings = true}),
          test::hwxFile({.subtype = 99, .input = "\x1b[2J\xff"})};
}

}  // namespace

const Target target{.seeds = hwxSeeds, .run = listHwx};

}  // namespace milane::fuzz
