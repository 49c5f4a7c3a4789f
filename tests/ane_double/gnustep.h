// Comes before every Objective-C source.
#pragma once

#import <Foundation/NSObject.h>

// GNUstep's has other arguments than that of blocks.h, and would replace it without a warning.
#undef CALL_BLOCK
