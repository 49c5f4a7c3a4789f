// ANECCompile. It refuses what the daemon does. Its output has a header and a line of text, and no
// instructions.
#include "blocks.h"
#include "client.h"
#include "controls.h"
#include "faults.h"

/// Calls a copy of the block, as Block_copy would make it.
static int finish(const struct Block* done, unsigned status, NSString* problem, int result) {
  NSDictionary* details = problem
                              ? [NSDictionary dictionaryWithObject:[NSArray arrayWithObject:problem]
                                                            forKey:@"ErrorList"]
                              : [NSDictionary dictionary];
  struct Block* copy = copyBlock(done);
  INVOKE_BLOCK(copy, (unsigned, NSDictionary*), status, details);
  releaseBlock(copy);
  return result;
}

/// Apple's simply appends the name, so a folder without its last slash leads nowhere.
static NSString* pathIn(NSDictionary* keys, NSString* folder, NSString* name) {
  requireClass([keys objectForKey:folder], [NSString class]);
  requireClass([keys objectForKey:name], [NSString class]);
  return [[keys objectForKey:folder] stringByAppendingString:[keys objectForKey:name]];
}

/// The Mach-O cpusubtype, or 0.
static uint32_t subtypeOf(NSString* target) {
  static const uint32_t subtypes[] = {1, 3, 4, 5, 6, 7, 9, 10};
  for (int i = 0; i < 8; ++i) {
    if ([target isEqual:[NSString stringWithFormat:@"h%d", 11 + i]]) return subtypes[i];
  }
  return 0;
}

ANE_DOUBLE_EXPORT int ANECCompile(NSDictionary* files, NSDictionary* flags, struct Block* done) {
  requireClass(files, [NSDictionary class]);
  requireClass(flags, [NSDictionary class]);
  NSArray* networks = [files objectForKey:@"InputNetworks"];
  requireClass(networks, [NSArray class]);
  NSString* input =
      pathIn([networks objectAtIndex:0], @"NetworkSourcePath", @"NetworkSourceFileName");
  NSString* output = pathIn(files, @"OutputFilePath", @"OutputFileName");
  NSString* target = [flags objectForKey:@"TargetArchitecture"];

  if (subtypeOf(target) == 0) return finish(done, 1, @"InvalidTarget", 1);
  const char* failure = daemonRefusal([input UTF8String]);
  if (failure) return finish(done, 1, [NSString stringWithUTF8String:failure], 1);
  if (faultIs("hwx", "no-callback")) return 1;
  if (faultIs("hwx", "no-file")) return finish(done, 0, nil, 0);

  struct {
    uint32_t header[8];
    uint32_t identCommand[2];
    char ident[56];
  } file = {{0xBEEFFACE, 0x80, subtypeOf(target), 2, 1, 64, 0x200000, 0}, {8, 64}, ""};
  snprintf(file.ident, sizeof file.ident, "ANE test double (not hardware)\n\t-t %s",
           [target UTF8String]);
  const bool wrote = [[NSData dataWithBytes:&file length:sizeof file] writeToFile:output
                                                                       atomically:NO];
  if (!wrote) return finish(done, 1, @"OutputFailure", 1);
  if (faultIs("hwx", "bad-status")) return finish(done, 1, @"CompilationFailure", 0);
  return finish(done, 0, nil, 0);
}
