// _ANEInMemoryModelDescriptor and _ANEInMemoryModel. Like Apple's, they go through _ANEClient and a
// temporary folder that the caller must fill.
#include <sys/stat.h>

#include "client.h"
#include "controls.h"
#include "faults.h"

/// GNUstep's remembers its first answer, which would outlive a test's TMPDIR.
ANE_DOUBLE_EXPORT NSString* NSTemporaryDirectory(void) {
  if (faultIs("temporary-folder", "none")) return nil;
  const char* folder = getenv("TMPDIR");
  return [NSString stringWithFormat:@"%s/", folder && *folder ? folder : "/tmp"];
}

static NSString* const modelPath = @"@model_path/";

/// FNV-1a.
static uint64_t hashOf(NSData* data, uint64_t hash) {
  const unsigned char* bytes = [data bytes];
  for (NSUInteger i = 0, size = [data length]; i < size; ++i) {
    hash = (hash ^ bytes[i]) * 0x100000001B3;
  }
  return hash;
}

static bool isFileWith(NSString* path, NSData* contents) {
  struct stat status;
  return lstat([path UTF8String], &status) == 0 && S_ISREG(status.st_mode) &&
         [[NSData dataWithContentsOfFile:path] isEqual:contents];
}

@interface _ANEInMemoryModelDescriptor : CountedObject {
 @public
  NSData* text;
  /// The bytes of each file, by its path in the text.
  NSMutableDictionary* files;
}
@end

@implementation _ANEInMemoryModelDescriptor

+ (id)modelWithMILText:(NSData*)text weights:(NSDictionary*)weights optionsPlist:(NSData*)options {
  requireClass(text, [NSData class]);
  if (!weights || options) return nil;
  requireClass(weights, [NSDictionary class]);
  _ANEInMemoryModelDescriptor* descriptor = [[self new] autorelease];
  descriptor->text = [text retain];
  descriptor->files = [NSMutableDictionary new];
  for (NSString* path in [weights allKeys]) {
    NSDictionary* file = [weights objectForKey:path];
    requireClass(file, [NSDictionary class]);
    requireClass([file objectForKey:@"data"], [NSData class]);
    requireClass([file objectForKey:@"offset"], [NSNumber class]);
    if (![path hasPrefix:modelPath] || [[file objectForKey:@"offset"] longValue] != 0) return nil;
    [descriptor->files setObject:[file objectForKey:@"data"] forKey:path];
  }
  return descriptor;
}

- (NSString*)identifier {
  if (faultIs("identifier", "empty")) return @"";
  const uint64_t seed = 0xCBF29CE484222325;
  uint64_t ofWeights = 0;
  if (!faultIs("identifier", "text-only")) {
    for (NSData* file in [files allValues]) ofWeights += hashOf(file, seed);
  }
  return [NSString stringWithFormat:@"%016llX_%016llX", (unsigned long long)hashOf(text, seed),
                                    (unsigned long long)ofWeights];
}

- (void)dealloc {
  [text release];
  [files release];
  [super dealloc];
}

@end

@interface _ANEInMemoryModel : CountedObject {
  _ANEInMemoryModelDescriptor* descriptor;
  _ANEModel* model;
}
@end

@implementation _ANEInMemoryModel

+ (id)inMemoryModelWithDescriptor:(_ANEInMemoryModelDescriptor*)descriptor {
  requireClass(descriptor, [_ANEInMemoryModelDescriptor class]);
  _ANEInMemoryModel* made = [[self new] autorelease];
  made->descriptor = [descriptor retain];
  NSString* name = [descriptor identifier];
  NSString* folder = [NSString stringWithFormat:@"%@%@", NSTemporaryDirectory() ?: @"/", name];
  made->model = [[_ANEModel modelAtURL:[NSURL fileURLWithPath:folder isDirectory:YES]
                                   key:name] retain];
  made->model->route = "in-memory";
  return made;
}

- (NSString*)hexStringIdentifier {
  return [descriptor identifier];
}

- (NSString*)pathOf:(NSString*)name {
  return [model->folder stringByAppendingPathComponent:name];
}

/// The folder has what the descriptor has, and the descriptor has the weights that the text names.
- (bool)folderIsRight {
  NSString* text = [[[NSString alloc] initWithData:descriptor->text
                                          encoding:NSUTF8StringEncoding] autorelease];
  const bool namesWeights = [text rangeOfString:@"BLOBFILE"].location != NSNotFound;
  if (namesWeights != ([descriptor->files count] > 0)) return false;
  for (NSString* path in [descriptor->files allKeys]) {
    NSString* file = [self pathOf:[path substringFromIndex:[modelPath length]]];
    if (!isFileWith(file, [descriptor->files objectForKey:path])) return false;
  }
  return isFileWith([self pathOf:@"model.mil"], descriptor -> text);
}

- (bool)compileWithQoS:(unsigned)qos options:(NSDictionary*)options error:(NSError**)error {
  requireClass(options, [NSDictionary class]);
  if (![self folderIsRight]) return failFolderCheck(error);
  [descriptor->text writeToFile:[self pathOf:@"net.plist"] atomically:NO];
  [[[descriptor->files allValues] lastObject] writeToFile:[self pathOf:@"data"] atomically:NO];
  NSDictionary* asMil =
      [NSDictionary dictionaryWithObjectsAndKeys:@"kANEFModelMIL", @"kANEFModelType", @"model.mil",
                                                 @"kANEFNetPlistFilenameKey", nil];
  return [[_ANEClient sharedConnection] compileModel:model options:asMil qos:qos error:error];
}

- (bool)loadWithQoS:(unsigned)qos options:(NSDictionary*)options error:(NSError**)error {
  if (![self folderIsRight]) return failFolderCheck(error);
  return [[_ANEClient sharedConnection] loadModel:model options:options qos:qos error:error];
}

- (bool)unloadWithQoS:(unsigned)qos error:(NSError**)error {
  return [[_ANEClient sharedConnection] unloadModel:model
                                            options:[NSDictionary dictionary]
                                                qos:qos
                                              error:error];
}

- (bool)evaluateWithQoS:(unsigned)qos
                options:(NSDictionary*)options
                request:(_ANERequest*)request
                  error:(NSError**)error {
  return [[_ANEClient sharedConnection] evaluateWithModel:model
                                                  options:options
                                                  request:request
                                                      qos:qos
                                                    error:error];
}

- (bool)compiledModelExists {
  return [[_ANEClient sharedConnection] compiledModelExistsFor:model];
}

- (void)purgeCompiledModel {
  [[_ANEClient sharedConnection] purgeCompiledModel:model];
}

- (NSDictionary*)modelAttributes {
  return [model modelAttributes];
}

- (signed char)queueDepth {
  return [model queueDepth];
}

- (void)dealloc {
  [descriptor release];
  [model release];
  [super dealloc];
}

@end
