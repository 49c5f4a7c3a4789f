// _ANEClient, _ANEModel and _ANEDeviceInfo. They return `bool`, not GNUstep's BOOL, so that their
// type encodings are those of an arm64 Mac.
#include "client.h"

#include <unistd.h>

#include "faults.h"

/// Apple's NSUnderlyingErrorKey.
static NSString* const underlyingKey = @"NSUnderlyingError";

/// Describes itself as Apple's NSError does. GNUstep's leaves out the domain and nested errors.
@interface AppleError : NSError
@end

@implementation AppleError

- (NSString*)description {
  NSError* cause = [[self userInfo] objectForKey:underlyingKey];
  NSString* nested =
      cause ? [NSString stringWithFormat:@" UserInfo={NSUnderlyingError={%@}}", cause] : @"";
  return [NSString stringWithFormat:@"Error Domain=%@ Code=%ld \"%@\"%@", [self domain],
                                    (long)[self code], [self localizedDescription], nested];
}

@end

static NSError* makeError(NSString* subdomain, long code, NSString* text, NSError* cause) {
  NSMutableDictionary* info = [NSMutableDictionary dictionaryWithObject:text
                                                                 forKey:NSLocalizedDescriptionKey];
  if (cause) [info setObject:cause forKey:underlyingKey];
  NSString* domain = [@"com.apple.appleneuralengine" stringByAppendingString:subdomain];
  return [AppleError errorWithDomain:domain code:code userInfo:info];
}

static bool fail(NSError** slot, NSError* error) {
  if (slot) *slot = error;
  return false;
}

/// For a mistake whose real outcome nobody has recorded, so the words are the double's own.
static bool failMisuse(NSError** slot, NSString* text) {
  return fail(slot, makeError(@".double", 0, text, nil));
}

bool failFolderCheck(NSError** slot) {
  return fail(slot, makeError(@"", 10, @"verifyBundleAtPath: invalid model", nil));
}

static bool failCompiling(NSError** slot, const char* failure) {
  NSError* cause = makeError(@".compiler", 1, [NSString stringWithUTF8String:failure], nil);
  return fail(slot, makeError(@".compiler", 1, @"ANECCompile() FAILED", cause));
}

static bool hasLinks(NSString* folder) {
  NSDirectoryEnumerator* files = [[NSFileManager defaultManager] enumeratorAtPath:folder];
  for (NSString* name; (name = [files nextObject]);) {
    char target;
    const char* path = [[folder stringByAppendingPathComponent:name] UTF8String];
    if (readlink(path, &target, 1) >= 0) return true;
  }
  return false;
}

static void requireOptions(NSDictionary* options, unsigned qos) {
  requireClass(options, [NSDictionary class]);
  if (qos > 63) raiseInvalid([NSString stringWithFormat:@"%u is not a QoS", qos]);
}

/// Returns false if a surface is locked.
static bool gather(NSArray* surfaces, NSArray* indices, struct DaemonBuffers* buffers) {
  const NSUInteger count = [surfaces count];
  struct DaemonBuffer* items = [[NSMutableData dataWithLength:count * sizeof *items] mutableBytes];
  for (NSUInteger i = 0; i < count; ++i) {
    IOSurfaceRef surface = ((_ANEIOSurfaceObject*)[surfaces objectAtIndex:i])->surface;
    if (isLocked(surface)) return false;
    items[i] = bufferOf(surface, [[indices objectAtIndex:i] longValue]);
  }
  *buffers = (struct DaemonBuffers){items, count};
  return true;
}

@interface _ANEDeviceInfo : NSObject
@end

@implementation _ANEDeviceInfo

+ (bool)hasANE {
  return true;
}

+ (bool)isVirtualMachine {
  return false;
}

@end

@implementation _ANEModel

+ (id)modelAtURL:(NSURL*)url key:(NSString*)key {
  requireClass(url, [NSURL class]);
  requireClass(key, [NSString class]);
  _ANEModel* model = [[self new] autorelease];
  model->folder = [[url path] copy];
  model->route = "client";
  model->cacheKey = [[NSString alloc] initWithFormat:@"%@ %@", key, model->folder];
  return model;
}

- (NSDictionary*)modelAttributes {
  if (!program) return [NSDictionary dictionary];
  const char* json = daemonAttributes(program);
  return [NSJSONSerialization JSONObjectWithData:[NSData dataWithBytes:json length:strlen(json)]
                                         options:0
                                           error:NULL];
}

- (signed char)queueDepth {
  return program ? faultNumber("queue-depth", 127) : 0;
}

- (void)dealloc {
  if (hasSlot) daemonFreeSlot();
  [folder release];
  [cacheKey release];
  [super dealloc];
}

@end

static const char* keyOf(_ANEModel* model) {
  requireClass(model, [_ANEModel class]);
  return [model->cacheKey UTF8String];
}

@implementation _ANEClient

static _ANEClient* connection;

+ (void)initialize {
  if (!connection) connection = [self new];
}

+ (id)sharedConnection {
  return connection;
}

- (bool)compiledModelExistsFor:(_ANEModel*)model {
  hangIfAsked("look-up");
  return daemonHas(keyOf(model));
}

- (void)purgeCompiledModel:(_ANEModel*)model {
  hangIfAsked("purge");
  daemonPurge(keyOf(model));
}

- (bool)compileModel:(_ANEModel*)model
             options:(NSDictionary*)options
                 qos:(unsigned)qos
               error:(NSError**)error {
  requireOptions(options, qos);
  const char* key = keyOf(model);
  NSString* file = [options objectForKey:@"kANEFNetPlistFilenameKey"];
  hangIfAsked("compile");
  if (faultStrikes("raise")) raiseInvalid(@"the compiler lost its nerve");
  if (!daemonMayCompile()) return false;
  if (faultStrikes("bad-layer")) return failCompiling(error, "CompilationFailure in layer \"y\"");
  if (faultStrikes("compiler-crash")) {
    NSString* text =
        @"The connection to service named com.apple.ANECompilerService was interrupted";
    NSDictionary* info = [NSDictionary dictionaryWithObject:text forKey:NSLocalizedDescriptionKey];
    return fail(error, [AppleError errorWithDomain:@"NSCocoaErrorDomain" code:4097 userInfo:info]);
  }
  if (faultStrikes("folder-check") || hasLinks(model->folder)) return failFolderCheck(error);
  if (faultStrikes("invalid-text")) return failCompiling(error, "InvalidMILProgram");
  if (faultStrikes("unsupported")) return failCompiling(error, "CompilationFailure");
  if (faultStrikes("wrong-format") || !file ||
      ![[options objectForKey:@"kANEFModelType"] isEqual:@"kANEFModelMIL"]) {
    return fail(error, makeError(@".espresso", -1, @"Cannot load model.espresso.net", nil));
  }
  const char* failure =
      daemonCompile(key, [[model->folder stringByAppendingPathComponent:file] UTF8String]);
  return !failure || failCompiling(error, failure);
}

- (bool)loadModel:(_ANEModel*)model
          options:(NSDictionary*)options
              qos:(unsigned)qos
            error:(NSError**)error {
  requireOptions(options, qos);
  const char* key = keyOf(model);
  hangIfAsked("load");
  if (model->program) return failMisuse(error, @"the model is already loaded");
  if (faultStrikes("no-memory")) {
    return fail(error,
                makeError(@"", 1, @"Program load failure", makeError(@"", 53, @"no memory", nil)));
  }
  if (faultStrikes("no-resources"))
    return fail(error, makeError(@"", 54, @"no ANE resources", nil));
  if (faultStrikes("load-fails")) return failMisuse(error, @"the load failed");
  if (!model->hasSlot && !(model->hasSlot = daemonTakeSlot())) {
    return fail(error, makeError(@"", 0, @"Program load failure (0x50004)", nil));
  }
  model->program = daemonLoad(key);
  if (!model->program) return failMisuse(error, @"there is no compiled program that loads");
  // Apple's has been seen to leave an object that is no NSError here, although it succeeded.
  if (error) *error = [[NSObject new] autorelease];
  return true;
}

- (bool)unloadModel:(_ANEModel*)model
            options:(NSDictionary*)options
                qos:(unsigned)qos
              error:(NSError**)error {
  requireOptions(options, qos);
  requireClass(model, [_ANEModel class]);
  if (!model->program) return failMisuse(error, @"the model is not loaded");
  hangIfAsked("unload");
  daemonUnload(model->program);
  model->program = NULL;
  return true;
}

- (bool)evaluateWithModel:(_ANEModel*)model
                  options:(NSDictionary*)options
                  request:(_ANERequest*)request
                      qos:(unsigned)qos
                    error:(NSError**)error {
  requireOptions(options, qos);
  requireClass(model, [_ANEModel class]);
  requireClass(request, [_ANERequest class]);
  if (!model->program) return failMisuse(error, @"the model is not loaded");
  if (faultStrikes("queue-full")) return failMisuse(error, @"the queue is full");
  if (!request->events) return evaluateNow(model, request, error);
  if (!request->handler) return failMisuse(error, @"a request with events needs a handler");
  evaluateLater(model, request);
  return true;
}

@end

bool evaluateNow(_ANEModel* model, _ANERequest* request, NSError** error) {
  hangIfAsked("run");
  struct DaemonBuffers inputs;
  struct DaemonBuffers outputs;
  if (!gather(request->inputs, request->inputIndices, &inputs) ||
      !gather(request->outputs, request->outputIndices, &outputs)) {
    return failMisuse(error, @"a surface is still locked");
  }
  if (faultStrikes("silent-failure")) return false;
  if (faultStrikes("chaining")) return fail(error, makeError(@"", 15, @"prepare failed", nil));
  if (faultStrikes("run-fails"))
    return fail(error, makeError(@"", 8, @"Program Inference error, status=0x16", nil));
  if (faultIs("wrong-values", model->route)) return true;
  if (!faultStrikes("bad-surface") &&
      daemonEvaluate(model->program, request->procedure, inputs, outputs))
    return true;
  return fail(error, makeError(@"", 8, @"Program inference failed with status=0x1d", nil));
}
