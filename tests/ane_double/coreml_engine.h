// What the double's Core ML does with files and numbers, for its Objective-C classes to call.
//
// A function that can fail returns null, or the reason. Text lasts until the thread's next call.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/// MLMultiArrayDataType. The low byte is the number of bits.
enum {
  coreMlFloat16 = 0x10010,
  coreMlFloat32 = 0x10020,
  coreMlDouble = 0x10040,
  coreMlInt8 = 0x20008,
  coreMlInt32 = 0x20020,
};

enum { coreMlMostAxes = 16 };

struct CoreMlArray {
  long type;
  int rank;
  long shape[coreMlMostAxes];
  /// In elements.
  long strides[coreMlMostAxes];
  void* bytes;
};

/// Where a prediction finds its inputs and states, and leaves its outputs and states.
struct CoreMlFeatures {
  void* context;
  const struct CoreMlArray* (*source)(void* context, const char* name);
  /// `result` has only a type and a shape.
  const struct CoreMlArray* (*target)(void* context, const char* name,
                                      const struct CoreMlArray* result);
};

struct CoreMlModel;

/// Makes an `.mlmodelc` in the temporary folder.
const char* coreMlCompile(const char* package, const char** compiled);

/// `function` may be null.
const char* coreMlOpen(const char* compiled, const char* function, struct CoreMlModel** model);
void coreMlClose(struct CoreMlModel* model);

/// JSON: "inputs", "outputs" and "states", each with a "type" and a "shape" by name. A flexible
/// size is -1.
const char* coreMlDescription(const struct CoreMlModel* model);
/// JSON: "functions" by name, or a pipeline's "stages". A block is a list of ops, each with a
/// "kind", "results" and "blocks", and unless it is constant a "weight" and whether it "suitsAne".
const char* coreMlStructure(const struct CoreMlModel* model);

const char* coreMlPredict(const struct CoreMlModel* model, struct CoreMlFeatures features);

#ifdef __cplusplus
}
#endif
