// What the double's Core ML classes share.
#pragma once

#import <Foundation/Foundation.h>

#include "coreml_engine.h"
#include "pixel_buffer.h"

/// MLComputeUnits.
enum { cpuOnly, cpuAndGpu, allUnits, cpuAndNeuralEngine };

@interface MLModelConfiguration : CountedObject {
 @public
  long units;
  NSString* function;
}
@end

@interface MLMultiArray : CountedObject {
 @public
  struct CoreMlArray array;
  /// Nil unless the elements are its.
  PixelBuffer* pixels;
}
/// With padded rows, as Core ML's own arrays may have. `like` gives the type and the shape.
+ (id)paddedLike:(const struct CoreMlArray*)like;
- (NSArray*)shape;
@end

@interface MLFeatureValue : CountedObject {
  MLMultiArray* value;
}
+ (id)featureValueWithMultiArray:(MLMultiArray*)array;
- (MLMultiArray*)multiArrayValue;
@end

@interface MLDictionaryFeatureProvider : CountedObject {
  NSMutableDictionary* values;
}
- (id)initWithDictionary:(NSDictionary*)dictionary error:(NSError**)error;
- (MLFeatureValue*)featureValueForName:(NSString*)name;
@end

/// An object that shows a part of the engine's JSON.
@interface JsonView : CountedObject {
 @public
  id json;
}
/// Nil for nil.
+ (id)of:(id)part;
+ (NSArray*)ofEach:(NSArray*)parts;
+ (NSDictionary*)ofEachValue:(NSDictionary*)parts;
@end

@interface MLModelDescription : JsonView
@end

@interface MLModelStructure : JsonView
@end

@interface MLModelStructureProgramOperation : JsonView
@end

id parseEngineJson(const char* text);
/// Takes a type and a shape.
struct CoreMlArray arrayOfShape(long type, NSArray* shape);
/// Gives nil, and leaves an error in `slot` with `reason` underneath it.
id failInCoreMl(NSError** slot, NSString* text, const char* reason);
/// Null on failure.
struct CoreMlModel* openCompiled(NSURL* url, MLModelConfiguration* configuration, NSError** error);
