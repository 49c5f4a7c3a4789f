// MLMultiArray, and the classes that carry arrays to and from a model.
#include <stdlib.h>

#include "blocks.h"
#include "coreml.h"

static long elementSize(long type) { return (type & 0xFF) / 8; }

static NSArray* numbers(const long* values, int count) {
  NSMutableArray* list = [NSMutableArray array];
  for (int i = 0; i < count; ++i) [list addObject:[NSNumber numberWithLong:values[i]]];
  return list;
}

static void setStrides(struct CoreMlArray* array, long rowStride) {
  long stride = 1;
  for (int axis = array->rank - 1; axis >= 0; --axis) {
    array->strides[axis] = stride;
    stride = axis == array->rank - 1 ? rowStride : stride * array->shape[axis];
  }
}

static long byteCount(const struct CoreMlArray* array) {
  return array->shape[0] * array->strides[0] * elementSize(array->type);
}

struct CoreMlArray arrayOfShape(long type, NSArray* shape) {
  requireClass(shape, [NSArray class]);
  if ([shape count] == 0 || [shape count] > coreMlMostAxes) raiseInvalid(@"the shape is invalid");
  struct CoreMlArray array = {.type = type, .rank = (int)[shape count]};
  for (int axis = 0; axis < array.rank; ++axis)
    array.shape[axis] = [[shape objectAtIndex:axis] longValue];
  return array;
}

@implementation MLMultiArray

+ (id)paddedLike:(const struct CoreMlArray*)like {
  MLMultiArray* made = [[self new] autorelease];
  const long size = elementSize(like->type);
  made->array = *like;
  setStrides(&made->array, (long)paddedRow(like->shape[like->rank - 1] * size) / size);
  made->array.bytes = unsetMemory(byteCount(&made->array));
  return made;
}

/// Apple's header promises that this one is dense.
- (id)initWithShape:(NSArray*)shape dataType:(long)type error:(NSError**)error {
  self = [self init];
  if (type != coreMlFloat16 && type != coreMlFloat32 && type != coreMlDouble &&
      type != coreMlInt8 && type != coreMlInt32) {
    [self release];
    return failInCoreMl(error, @"Failed to make an array.", "the data type is unknown");
  }
  array = arrayOfShape(type, shape);
  setStrides(&array, array.shape[array.rank - 1]);
  array.bytes = unsetMemory(byteCount(&array));
  return self;
}

- (id)initWithPixelBuffer:(PixelBuffer*)buffer shape:(NSArray*)shape {
  self = [self init];
  array = arrayOfShape(coreMlFloat16, shape);
  size_t rows = 1;
  for (int axis = 0; axis < array.rank - 1; ++axis) rows *= array.shape[axis];
  if (rows != buffer->height || (size_t)array.shape[array.rank - 1] != buffer->width) {
    [self release];
    raiseInvalid(@"the shape does not match the pixel buffer's width and height");
  }
  pixels = [buffer retain];
  setStrides(&array, (long)buffer->rowBytes / 2);
  array.bytes = buffer->bytes;
  return self;
}

- (void)dealloc {
  if (!pixels) free(array.bytes);
  [pixels release];
  [super dealloc];
}

- (long)dataType {
  return array.type;
}

- (NSArray*)shape {
  return numbers(array.shape, array.rank);
}

- (NSArray*)strides {
  return numbers(array.strides, array.rank);
}

- (PixelBuffer*)pixelBuffer {
  return pixels;
}

- (void)getBytesWithHandler:(struct Block*)handler {
  INVOKE_BLOCK(handler, (const void*, long), array.bytes, byteCount(&array));
}

- (void)getMutableBytesWithHandler:(struct Block*)handler {
  INVOKE_BLOCK(handler, (void*, long, NSArray*), array.bytes, byteCount(&array), [self strides]);
}

@end

@implementation MLFeatureValue

+ (id)featureValueWithMultiArray:(MLMultiArray*)array {
  requireClass(array, [MLMultiArray class]);
  MLFeatureValue* made = [[self new] autorelease];
  made->value = [array retain];
  return made;
}

- (void)dealloc {
  [value release];
  [super dealloc];
}

- (MLMultiArray*)multiArrayValue {
  return value;
}

@end

@implementation MLDictionaryFeatureProvider

- (id)initWithDictionary:(NSDictionary*)dictionary error:(NSError**)error {
  self = [self init];
  values = [NSMutableDictionary new];
  for (NSString* name in dictionary) {
    id value = [dictionary objectForKey:name];
    if ([value isKindOfClass:[MLMultiArray class]])
      value = [MLFeatureValue featureValueWithMultiArray:value];
    if (![value isKindOfClass:[MLFeatureValue class]]) {
      [self release];
      return failInCoreMl(error, @"Failed to make the features.", "an object is no feature value");
    }
    [values setObject:value forKey:name];
  }
  return self;
}

- (void)dealloc {
  [values release];
  [super dealloc];
}

- (MLFeatureValue*)featureValueForName:(NSString*)name {
  return [values objectForKey:name];
}

@end
