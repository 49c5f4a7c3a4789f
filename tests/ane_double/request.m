#include "request.h"

#import <Foundation/NSException.h>
#import <Foundation/NSString.h>

#include "census.h"

typedef id (*Preprocessor)(id);

static id unchanged(id exception) { return exception; }

static Preprocessor preprocessor = unchanged;

/// Apple's runtime shows each exception to this function before it throws it. GCC's has none.
ANE_DOUBLE_EXPORT Preprocessor objc_setExceptionPreprocessor(Preprocessor next) {
  return __atomic_exchange_n(&preprocessor, next, __ATOMIC_SEQ_CST);
}

void raiseInvalid(NSString* reason) {
  @throw __atomic_load_n(&preprocessor, __ATOMIC_SEQ_CST)(
      [NSException exceptionWithName:NSInvalidArgumentException reason:reason userInfo:nil]);
}

void requireClass(id object, Class expected) {
  if ([object isKindOfClass:expected]) return;
  raiseInvalid([NSString stringWithFormat:@"expected %@, got %@", expected, object]);
}

static void requireBindings(NSArray* surfaces, NSArray* indices) {
  requireClass(surfaces, [NSArray class]);
  requireClass(indices, [NSArray class]);
  for (NSUInteger i = 0; i < MAX([surfaces count], [indices count]); ++i) {
    requireClass([surfaces objectAtIndex:i], [_ANEIOSurfaceObject class]);
    requireClass([indices objectAtIndex:i], [NSNumber class]);
  }
}

@implementation CountedObject

- (id)init {
  censusAdd(aneLiveObjects, 1);
  return [super init];
}

- (void)dealloc {
  censusAdd(aneLiveObjects, -1);
  [super dealloc];
}

@end

@implementation _ANEIOSurfaceObject

+ (id)objectWithIOSurface:(IOSurfaceRef)surface {
  if (!surface) return nil;
  _ANEIOSurfaceObject* object = [[self new] autorelease];
  object->surface = surface;
  retainSurface(surface);
  return object;
}

- (void)dealloc {
  releaseSurface(surface);
  [super dealloc];
}

@end

@implementation _ANERequest

+ (id)requestWithInputs:(NSArray*)inputs
           inputIndices:(NSArray*)inputIndices
                outputs:(NSArray*)outputs
          outputIndices:(NSArray*)outputIndices
          weightsBuffer:(id)weightsBuffer
              perfStats:(id)perfStats
         procedureIndex:(NSNumber*)procedureIndex {
  requireBindings(inputs, inputIndices);
  requireBindings(outputs, outputIndices);
  requireClass(procedureIndex, [NSNumber class]);
  if (weightsBuffer || perfStats) return nil;
  _ANERequest* request = [[self new] autorelease];
  request->inputs = [inputs copy];
  request->inputIndices = [inputIndices copy];
  request->outputs = [outputs copy];
  request->outputIndices = [outputIndices copy];
  request->procedure = [procedureIndex longValue];
  return request;
}

+ (id)requestWithInputs:(NSArray*)inputs
           inputIndices:(NSArray*)inputIndices
                outputs:(NSArray*)outputs
          outputIndices:(NSArray*)outputIndices
          weightsBuffer:(id)weightsBuffer
              perfStats:(id)perfStats
         procedureIndex:(NSNumber*)procedureIndex
           sharedEvents:(id)events
      transactionHandle:(NSNumber*)handle {
  if (events) requireClass(events, NSClassFromString(@"_ANESharedEvents"));
  if (handle) requireClass(handle, [NSNumber class]);
  _ANERequest* request = [self requestWithInputs:inputs
                                    inputIndices:inputIndices
                                         outputs:outputs
                                   outputIndices:outputIndices
                                   weightsBuffer:weightsBuffer
                                       perfStats:perfStats
                                  procedureIndex:procedureIndex];
  if (request) request->events = [events retain];
  return request;
}

/// introspection.c gives it the encoding of a method that takes a block.
- (void)setCompletionHandler:(void*)block {
  if (handler) releaseBlock(handler);
  handler = copyBlock(block);
}

- (void)dealloc {
  if (handler) releaseBlock(handler);
  [events release];
  [inputs release];
  [inputIndices release];
  [outputs release];
  [outputIndices release];
  [super dealloc];
}

@end
