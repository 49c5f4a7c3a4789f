// _ANERequest, and the base of the double's other classes.
#pragma once

#import <Foundation/NSArray.h>
#import <Foundation/NSValue.h>

#include "blocks.h"
#include "surface.h"

/// An object that the census counts.
@interface CountedObject : NSObject
@end

@interface _ANEIOSurfaceObject : CountedObject {
 @public
  IOSurfaceRef surface;
}
@end

@interface _ANERequest : CountedObject {
 @public
  NSArray* inputs;
  NSArray* inputIndices;
  NSArray* outputs;
  NSArray* outputIndices;
  long procedure;
  /// These two may be null.
  id events;
  struct Block* handler;
}
@end

/// Throws an NSInvalidArgumentException.
void raiseInvalid(NSString* reason);
/// Apple's classes raise an exception, or crash, on an argument of another class.
void requireClass(id object, Class expected);
