// The classes in which Core ML describes a model's features and its program.
#include <string.h>

#include "coreml.h"

id parseEngineJson(const char* text) {
  return [NSJSONSerialization JSONObjectWithData:[NSData dataWithBytes:text length:strlen(text)]
                                         options:0
                                           error:NULL];
}

@implementation JsonView

+ (id)of:(id)part {
  if (!part) return nil;
  JsonView* view = [[self new] autorelease];
  view->json = [part retain];
  return view;
}

+ (NSArray*)ofEach:(NSArray*)parts {
  NSMutableArray* views = [NSMutableArray array];
  for (id part in parts) [views addObject:[self of:part]];
  return views;
}

+ (NSDictionary*)ofEachValue:(NSDictionary*)parts {
  NSMutableDictionary* views = [NSMutableDictionary dictionary];
  for (NSString* name in parts) [views setObject:[self of:[parts objectForKey:name]] forKey:name];
  return views;
}

- (void)dealloc {
  [json release];
  [super dealloc];
}

@end

// clang-format off
@interface MLMultiArrayConstraint : JsonView @end
@implementation MLMultiArrayConstraint
- (long)dataType { return [[json objectForKey:@"type"] longValue]; }
@end

@interface MLFeatureDescription : JsonView @end
@implementation MLFeatureDescription
- (id)multiArrayConstraint { return [MLMultiArrayConstraint of:json]; }
@end

@implementation MLModelDescription
- (id)inputDescriptionsByName {
  return [MLFeatureDescription ofEachValue:[json objectForKey:@"inputs"]];
}
- (id)outputDescriptionsByName {
  return [MLFeatureDescription ofEachValue:[json objectForKey:@"outputs"]];
}
@end

@interface MLModelStructureProgramNamedValueType : JsonView @end
@implementation MLModelStructureProgramNamedValueType
- (NSString*)name { return json; }
@end

@interface MLModelStructureProgramBlock : JsonView @end
@implementation MLModelStructureProgramBlock
- (id)operations { return [MLModelStructureProgramOperation ofEach:json]; }
@end

@implementation MLModelStructureProgramOperation
- (id)operatorName { return [json objectForKey:@"kind"]; }
- (id)outputs {
  return [MLModelStructureProgramNamedValueType ofEach:[json objectForKey:@"results"]];
}
- (id)blocks { return [MLModelStructureProgramBlock ofEach:[json objectForKey:@"blocks"]]; }
@end

@interface MLModelStructureProgramFunction : JsonView @end
@implementation MLModelStructureProgramFunction
- (id)block { return [MLModelStructureProgramBlock of:json]; }
@end

@interface MLModelStructureProgram : JsonView @end
@implementation MLModelStructureProgram
- (id)functions { return [MLModelStructureProgramFunction ofEachValue:json]; }
@end

@interface MLModelStructurePipeline : JsonView @end
@implementation MLModelStructurePipeline
- (id)subModels { return [MLModelStructure ofEach:json]; }
@end

@implementation MLModelStructure
- (id)program { return [MLModelStructureProgram of:[json objectForKey:@"functions"]]; }
- (id)pipeline { return [MLModelStructurePipeline of:[json objectForKey:@"stages"]]; }
@end
// clang-format on
