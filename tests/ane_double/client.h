// _ANEClient and _ANEModel, on which the in-memory route is built, and Apple's errors.
#pragma once

#import <Foundation/Foundation.h>

#include "request.h"

@interface _ANEModel : CountedObject {
 @public
  NSString* folder;
  NSString* cacheKey;
  /// "client" or "in-memory".
  const char* route;
  /// Null unless it is loaded. Releasing the model does not unload it.
  struct DaemonProgram* program;
  /// From its first load until it is released, since by one report unloading does not free it.
  bool hasSlot;
}
+ (id)modelAtURL:(NSURL*)url key:(NSString*)key;
- (NSDictionary*)modelAttributes;
- (signed char)queueDepth;
@end

@interface _ANEClient : NSObject
+ (id)sharedConnection;
- (bool)compiledModelExistsFor:(_ANEModel*)model;
- (void)purgeCompiledModel:(_ANEModel*)model;
- (bool)compileModel:(_ANEModel*)model
             options:(NSDictionary*)options
                 qos:(unsigned)qos
               error:(NSError**)error;
- (bool)loadModel:(_ANEModel*)model
          options:(NSDictionary*)options
              qos:(unsigned)qos
            error:(NSError**)error;
- (bool)unloadModel:(_ANEModel*)model
            options:(NSDictionary*)options
                qos:(unsigned)qos
              error:(NSError**)error;
- (bool)evaluateWithModel:(_ANEModel*)model
                  options:(NSDictionary*)options
                  request:(_ANERequest*)request
                      qos:(unsigned)qos
                    error:(NSError**)error;
@end

bool evaluateNow(_ANEModel* model, _ANERequest* request, NSError** error);
/// On the device's own thread, once the request's events allow.
void evaluateLater(_ANEModel* model, _ANERequest* request);

/// Fails as macOS 27 does when a model's folder is not what it should be.
bool failFolderCheck(NSError** slot);
