// MLModel, with its configuration, options and state.
#include "blocks.h"
#include "census.h"
#include "coreml.h"
#include "faults.h"

static NSError* coreMlError(NSString* text, NSError* cause) {
  NSMutableDictionary* info = [NSMutableDictionary dictionaryWithObject:text
                                                                 forKey:NSLocalizedDescriptionKey];
  if (cause) [info setObject:cause forKey:@"NSUnderlyingError"];
  return [NSError errorWithDomain:@"com.apple.CoreML" code:0 userInfo:info];
}

id failInCoreMl(NSError** slot, NSString* text, const char* reason) {
  NSError* cause = reason ? coreMlError([NSString stringWithUTF8String:reason], nil) : nil;
  if (slot) *slot = coreMlError(text, cause);
  return nil;
}

struct CoreMlModel* openCompiled(NSURL* url, MLModelConfiguration* configuration, NSError** error) {
  struct CoreMlModel* model = NULL;
  const char* problem =
      coreMlOpen([[url path] UTF8String], [configuration->function UTF8String], &model);
  if (problem) failInCoreMl(error, @"Unable to load model.", problem);
  return model;
}

@implementation MLModelConfiguration

- (id)init {
  self = [super init];
  units = allUnits;
  return self;
}

- (void)dealloc {
  [function release];
  [super dealloc];
}

- (void)setComputeUnits:(long)chosen {
  units = chosen;
}

- (void)setFunctionName:(NSString*)name {
  [function autorelease];
  function = [name copy];
}

@end

@interface MLPredictionOptions : CountedObject {
 @public
  NSDictionary* backings;
}
@end

@implementation MLPredictionOptions

- (void)dealloc {
  [backings release];
  [super dealloc];
}

- (void)setOutputBackings:(NSDictionary*)given {
  requireClass(given, [NSDictionary class]);
  [backings autorelease];
  backings = [given copy];
}

@end

/// It shows a dictionary of arrays.
@interface MLState : JsonView
@end

@implementation MLState

- (void)getMultiArrayForStateNamed:(NSString*)name handler:(struct Block*)handler {
  MLMultiArray* array = [json objectForKey:name];
  if (!array) raiseInvalid([NSString stringWithFormat:@"there is no state named %@", name]);
  INVOKE_BLOCK(handler, (MLMultiArray*), array);
}

@end

/// The arrays of one prediction, by name.
struct Prediction {
  NSDictionary* inputs;
  NSDictionary* states;
  NSDictionary* backings;
  NSMutableDictionary* outputs;
};

static const struct CoreMlArray* sourceOf(void* context, const char* text) {
  const struct Prediction* prediction = context;
  NSString* name = [NSString stringWithUTF8String:text];
  MLMultiArray* array = [prediction->states objectForKey:name];
  if (!array) array = [prediction->inputs objectForKey:name];
  return &array->array;
}

static const struct CoreMlArray* targetOf(void* context, const char* text,
                                          const struct CoreMlArray* result) {
  const struct Prediction* prediction = context;
  NSString* name = [NSString stringWithUTF8String:text];
  MLMultiArray* array = [prediction->states objectForKey:name];
  if (array) return &array->array;
  struct CoreMlArray like = *result;
  if (!faultIs("coreml", "no-backing")) {
    array = [prediction->backings objectForKey:name];
  } else if (like.type == coreMlFloat16) {
    like.type = coreMlFloat32;  // For a caller who takes the type from its backing.
  }
  if (!array) array = [MLMultiArray paddedLike:&like];
  [prediction->outputs setObject:array forKey:name];
  return &array->array;
}

static struct CoreMlArray describedArray(NSDictionary* feature) {
  return arrayOfShape([[feature objectForKey:@"type"] longValue], [feature objectForKey:@"shape"]);
}

/// Why `array` cannot be the feature's value; null if it can.
static const char* misfitOf(MLMultiArray* array, NSDictionary* feature) {
  if (![array isKindOfClass:[MLMultiArray class]]) return "it is missing, or is no MLMultiArray";
  const struct CoreMlArray wanted = describedArray(feature);
  if (array->array.type != wanted.type) return "its data type is not the description's";
  bool fits = array->array.rank == wanted.rank;
  for (int axis = 0; fits && axis < wanted.rank; ++axis)
    fits = wanted.shape[axis] < 0 || wanted.shape[axis] == array->array.shape[axis];
  if (!fits) return "its shape is not the description's";
  const bool isLocked = array->pixels && (array->pixels->readLocks || array->pixels->writeLocks);
  return isLocked ? "its pixel buffer is locked" : NULL;
}

/// It shows the model's description.
@interface MLModel : JsonView {
  struct CoreMlModel* model;
}
@end

@implementation MLModel

+ (NSURL*)compileModelAtURL:(NSURL*)url error:(NSError**)error {
  requireClass(url, [NSURL class]);
  hangIfAsked("compile");
  const char* compiled = NULL;
  const char* problem = faultIs("coreml", "compile-fails")
                            ? "the fault 'compile-fails'"
                            : coreMlCompile([[url path] UTF8String], &compiled);
  if (problem) return failInCoreMl(error, @"Failed to compile the model.", problem);
  return [NSURL fileURLWithPath:[NSString stringWithUTF8String:compiled] isDirectory:YES];
}

+ (id)modelWithContentsOfURL:(NSURL*)url
               configuration:(MLModelConfiguration*)configuration
                       error:(NSError**)error {
  requireClass(url, [NSURL class]);
  requireClass(configuration, [MLModelConfiguration class]);
  hangIfAsked("load");
  if (faultIs("coreml", "load-fails"))
    return failInCoreMl(error, @"Unable to load model.", "the fault 'load-fails'");
  struct CoreMlModel* opened = openCompiled(url, configuration, error);
  if (!opened) return nil;
  MLModel* loaded = [self of:parseEngineJson(coreMlDescription(opened))];
  loaded->model = opened;
  censusAdd(aneLoadedPrograms, 1);
  censusAdd(aneLoads, 1);
  return loaded;
}

- (void)dealloc {
  hangIfAsked("unload");
  coreMlClose(model);
  censusAdd(aneLoadedPrograms, -1);
  [super dealloc];
}

- (id)modelDescription {
  return [MLModelDescription of:json];
}

/// Apple promises nothing of the elements, so here they are NaN.
- (MLState*)newState {
  NSDictionary* states = [json objectForKey:@"states"];
  NSMutableDictionary* arrays = [NSMutableDictionary dictionary];
  for (NSString* name in states) {
    const struct CoreMlArray like = describedArray([states objectForKey:name]);
    [arrays setObject:[MLMultiArray paddedLike:&like] forKey:name];
  }
  return [[MLState of:arrays] retain];
}

/// Whether each of `arrays` suits its feature among those in `role`.
- (bool)allows:(NSDictionary*)arrays as:(NSString*)role error:(NSError**)error {
  NSDictionary* features = [json objectForKey:role];
  for (NSString* name in features) {
    MLMultiArray* array = [arrays objectForKey:name];
    if (!array && [role isEqual:@"outputs"]) continue;
    const char* misfit = misfitOf(array, [features objectForKey:name]);
    if (!misfit) continue;
    NSString* format = !array && [role isEqual:@"states"]
                           ? @"The input feature for %@ must be an MLState, but it was not."
                           : @"The value for the feature %@ is not allowed.";
    failInCoreMl(error, [NSString stringWithFormat:format, name], misfit);
    return false;
  }
  return true;
}

- (id)predictionFromFeatures:(MLDictionaryFeatureProvider*)features
                  usingState:(MLState*)state
                     options:(MLPredictionOptions*)options
                       error:(NSError**)error {
  requireClass(options, [MLPredictionOptions class]);
  hangIfAsked("run");
  NSMutableDictionary* inputs = [NSMutableDictionary dictionary];
  for (NSString* name in [json objectForKey:@"inputs"])
    [inputs setValue:[[features featureValueForName:name] multiArrayValue] forKey:name];
  struct Prediction prediction = {inputs, state ? state->json : nil, options->backings,
                                  [NSMutableDictionary dictionary]};
  if (![self allows:inputs as:@"inputs" error:error] ||
      ![self allows:prediction.states as:@"states" error:error] ||
      ![self allows:prediction.backings as:@"outputs" error:error])
    return nil;
  const char* problem =
      faultIs("coreml", "predict-fails")
          ? "the fault 'predict-fails'"
          : coreMlPredict(model, (struct CoreMlFeatures){&prediction, sourceOf, targetOf});
  if (problem) return failInCoreMl(error, @"Unable to compute the prediction.", problem);
  return [[[MLDictionaryFeatureProvider alloc] initWithDictionary:prediction.outputs
                                                            error:error] autorelease];
}

- (id)predictionFromFeatures:(MLDictionaryFeatureProvider*)features
                     options:(MLPredictionOptions*)options
                       error:(NSError**)error {
  return [self predictionFromFeatures:features usingState:nil options:options error:error];
}

@end
