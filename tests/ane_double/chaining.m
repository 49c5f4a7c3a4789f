// Chaining and _ANEVirtualClient, as far as anyone has recorded them. No chain ever runs.
#include <stdio.h>
#include <stdlib.h>

#include "client.h"
#include "faults.h"

@interface _ANEBuffer : CountedObject {
 @public
  _ANEIOSurfaceObject* surfaceObject;
  NSNumber* symbolIndex;
}
@end

@implementation _ANEBuffer

+ (id)bufferWithIOSurfaceObject:(_ANEIOSurfaceObject*)object
                    symbolIndex:(NSNumber*)index
                         source:(long long)source {
  requireClass(object, [_ANEIOSurfaceObject class]);
  requireClass(index, [NSNumber class]);
  if (source < 0 || source > 2) raiseInvalid(@"the recorded sources are 0, 1 and 2");
  _ANEBuffer* buffer = [[self new] autorelease];
  buffer->surfaceObject = [object retain];
  buffer->symbolIndex = [index retain];
  return buffer;
}

- (void)dealloc {
  [surfaceObject release];
  [symbolIndex release];
  [super dealloc];
}

@end

@interface _ANEIOSurfaceOutputSets : CountedObject {
 @public
  NSArray* buffers;
}
@end

@implementation _ANEIOSurfaceOutputSets

+ (id)objectWithstatsSurRef:(IOSurfaceRef)statistics outputBuffer:(NSArray*)buffers {
  if (!statistics) return nil;
  _ANEIOSurfaceOutputSets* set = [[self new] autorelease];
  set->buffers = [buffers retain];
  return set;
}

- (void)dealloc {
  [buffers release];
  [super dealloc];
}

@end

/// Nil counts as empty. Anything else but an array raises, for want of `count`.
static NSUInteger lengthOf(NSArray* array) {
  if (array) requireClass(array, [NSArray class]);
  return [array count];
}

/// A bare _ANEIOSurfaceObject raises, for want of `symbolIndex`.
static bool areValidBuffers(NSArray* buffers, NSUInteger most) {
  const NSUInteger count = lengthOf(buffers);
  for (NSUInteger i = 0; i < count; ++i) {
    _ANEBuffer* buffer = [buffers objectAtIndex:i];
    requireClass(buffer, [_ANEBuffer class]);
    if ([buffer->symbolIndex unsignedIntegerValue] > 254) return false;
  }
  return count > 0 && count <= most;
}

@interface _ANEChainingRequest : CountedObject {
  NSArray* inputs;
  NSArray* outputSets;
  NSArray* loopbackInputs;
  NSArray* loopbackOutputs;
  NSNumber* procedure;
  NSArray* signalEvents;
}
- (bool)validate;
@end

@implementation _ANEChainingRequest

+ (id)chainingRequestWithInputs:(NSArray*)inputs
                     outputSets:(NSArray*)outputSets
                lbInputSymbolId:(NSArray*)loopbackInputs
               lbOutputSymbolId:(NSArray*)loopbackOutputs
                 procedureIndex:(NSNumber*)procedure
                   signalEvents:(NSArray*)signalEvents
              transactionHandle:(NSNumber*)handle
                 fwEnqueueDelay:(NSNumber*)delay
                   memoryPoolId:(NSNumber*)pool {
  (void)delay, (void)pool;  // The double's objc_msgSend passes on only seven arguments.
  if (procedure) requireClass(procedure, [NSNumber class]);
  if (handle) requireClass(handle, [NSNumber class]);
  _ANEChainingRequest* request = [[self new] autorelease];
  request->inputs = [inputs retain];
  request->outputSets = [outputSets retain];
  request->loopbackInputs = [loopbackInputs retain];
  request->loopbackOutputs = [loopbackOutputs retain];
  request->procedure = [procedure retain];
  request->signalEvents = [signalEvents retain];
  return request;
}

/// The limits are those of Apple's own method.
- (bool)validate {
  const NSUInteger sets = lengthOf(outputSets);
  if (!areValidBuffers(inputs, 255) || sets == 0 || sets > 12) return false;
  for (NSUInteger i = 0; i < sets; ++i) {
    _ANEIOSurfaceOutputSets* set = [outputSets objectAtIndex:i];
    requireClass(set, [_ANEIOSurfaceOutputSets class]);
    if (!areValidBuffers(set->buffers, 256)) return false;
  }
  return lengthOf(loopbackInputs) == lengthOf(loopbackOutputs) && lengthOf(loopbackInputs) <= 256 &&
         [procedure unsignedIntegerValue] <= 128 && lengthOf(signalEvents) <= 256;
}

- (void)dealloc {
  [inputs release];
  [outputSets release];
  [loopbackInputs release];
  [loopbackOutputs release];
  [procedure release];
  [signalEvents release];
  [super dealloc];
}

@end

@interface _ANEInputBuffersReady : CountedObject
@end

@implementation _ANEInputBuffersReady

+ (id)inputBuffersWithProcedureIndex:(unsigned)procedure
                inputBufferInfoIndex:(NSArray*)indices
                      inputFreeValue:(NSArray*)freeValues
                      executionDelay:(unsigned long long)delay {
  (void)procedure, (void)delay;
  requireClass(indices, [NSArray class]);
  requireClass(freeValues, [NSArray class]);
  return [[self new] autorelease];
}

@end

@interface _ANEOutputSetEnqueue : CountedObject
@end

@implementation _ANEOutputSetEnqueue

+ (id)outputSetWithProcedureIndex:(unsigned)procedure
                         setIndex:(unsigned)set
                      signalValue:(unsigned long long)value
                signalNotRequired:(bool)isSilent
                       isOpenLoop:(bool)isOpenLoop {
  (void)procedure, (void)set, (void)value, (void)isSilent, (void)isOpenLoop;
  return [[self new] autorelease];
}

@end

@interface _ANEVirtualClient : CountedObject
- (id)initWithSingletonAccess;
@end

/// `alloc` works, and every initialiser gives nil.
@implementation _ANEVirtualClient

+ (id)sharedConnection {
  return nil;
}

+ (id)new {
  return nil;
}

- (id)init {
  [[super init] release];
  return nil;
}

- (id)initWithSingletonAccess {
  return faultStrikes("virtual-client") ? [super init] : [self init];
}

@end

static void requireChainingCall(_ANEModel* model, NSDictionary* options, unsigned qos) {
  requireClass(model, [_ANEModel class]);
  requireClass(options, [NSDictionary class]);
  if (qos > 63) raiseInvalid(@"that is not a QoS");
  if ([[model modelAttributes] count] == 0) raiseInvalid(@"the model is not loaded");
}

@interface _ANEClient (Chaining)
@end

@implementation _ANEClient (Chaining)

- (id)virtualClient {
  return nil;
}

- (bool)prepareChainingWithModel:(_ANEModel*)model
                         options:(NSDictionary*)options
                     chainingReq:(_ANEChainingRequest*)request
                             qos:(unsigned)qos
                           error:(NSError**)error {
  requireChainingCall(model, options, qos);
  requireClass(request, [_ANEChainingRequest class]);
  if (![request validate]) raiseInvalid(@"the chaining request is not valid");
  hangIfAsked("chaining");
  if (faultIs("abort", "chaining")) {
    fputs("ANE test double: aborting, as asked\n", stderr);
    abort();
  }
  // One source has it pass, on an M5.
  if (faultStrikes("chain-prepares")) return true;
  NSDictionary* info = [NSDictionary dictionaryWithObject:@"ANEProgramChainingPrepare() Failed"
                                                   forKey:NSLocalizedDescriptionKey];
  if (error)
    *error = [NSError errorWithDomain:@"com.apple.appleneuralengine" code:15 userInfo:info];
  return false;
}

/// It fails with no error.
- (bool)buffersReadyWithModel:(_ANEModel*)model
                 inputBuffers:(_ANEInputBuffersReady*)buffers
                      options:(NSDictionary*)options
                          qos:(unsigned)qos
                        error:(NSError**)error {
  (void)error;
  requireChainingCall(model, options, qos);
  requireClass(buffers, [_ANEInputBuffersReady class]);
  return false;
}

/// It needs the call above to have passed.
- (bool)enqueueSetsWithModel:(_ANEModel*)model
                   outputSet:(_ANEOutputSetEnqueue*)set
                     options:(NSDictionary*)options
                         qos:(unsigned)qos
                       error:(NSError**)error {
  (void)error;
  requireChainingCall(model, options, qos);
  requireClass(set, [_ANEOutputSetEnqueue class]);
  return false;
}

@end
