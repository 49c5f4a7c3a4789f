// MLComputePlan, which answers on another thread.
#include <pthread.h>
#include <unistd.h>

#include "blocks.h"
#include "coreml.h"
#include "faults.h"

// clang-format off
@interface MLCPUComputeDevice : CountedObject @end
@implementation MLCPUComputeDevice @end
@interface MLGPUComputeDevice : CountedObject @end
@implementation MLGPUComputeDevice @end
@interface MLNeuralEngineComputeDevice : CountedObject @end
@implementation MLNeuralEngineComputeDevice @end

@interface MLComputePlanDeviceUsage : JsonView @end
@implementation MLComputePlanDeviceUsage
- (id)preferredComputeDevice { return json; }
@end

@interface MLComputePlanCost : JsonView @end
@implementation MLComputePlanCost
- (double)weight { return [json doubleValue]; }
@end
// clang-format on

@interface MLComputePlan : JsonView {
 @public
  long units;
}
@end

/// Its thread owns it.
@interface PlanJob : CountedObject {
 @public
  NSURL* url;
  MLModelConfiguration* configuration;
  struct Block* handler;
}
@end

@implementation PlanJob

- (MLComputePlan*)planOrError:(NSError**)error {
  if (faultIs("coreml", "no-plan"))
    return failInCoreMl(error, @"Failed to construct compute plan.", "the fault 'no-plan'");
  struct CoreMlModel* model = openCompiled(url, configuration, error);
  if (!model) return nil;
  MLComputePlan* plan = [MLComputePlan of:parseEngineJson(coreMlStructure(model))];
  coreMlClose(model);
  plan->units = faultIs("coreml", "cpu") ? cpuOnly : configuration->units;
  return plan;
}

- (void)dealloc {
  releaseBlock(handler);
  [url release];
  [configuration release];
  [super dealloc];
}

@end

/// Lies in the caller's pool, and as it goes waits for the thread. So the census is exact once the
/// caller has its answer and has closed the pool.
@interface ThreadJoiner : NSObject {
 @public
  pthread_t thread;
}
@end

@implementation ThreadJoiner

- (void)dealloc {
  pthread_join(thread, NULL);
  [super dealloc];
}

@end

static void* answer(void* context) {
  PlanJob* job = context;
  usleep(1000);  // For a caller who does not wait.
  hangIfAsked("plan");
  NSAutoreleasePool* pool = [[NSAutoreleasePool alloc] init];
  NSError* error = nil;
  MLComputePlan* plan = [job planOrError:&error];
  INVOKE_BLOCK(job->handler, (MLComputePlan*, NSError*), plan, error);
  [job release];
  [pool release];
  // GNUstep can crash if its first two threads end at once.
  static pthread_mutex_t ending = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&ending);
  GSUnregisterCurrentThread();
  pthread_mutex_unlock(&ending);
  return NULL;
}

@implementation MLComputePlan

+ (void)loadContentsOfURL:(NSURL*)url
            configuration:(MLModelConfiguration*)configuration
        completionHandler:(struct Block*)handler {
  requireClass(url, [NSURL class]);
  requireClass(configuration, [MLModelConfiguration class]);
  PlanJob* job = [PlanJob new];
  job->url = [url retain];
  job->configuration = [configuration retain];
  job->handler = copyBlock(handler);
  const bool hangs = faultIs("hang", "plan");
  pthread_t thread;
  if (pthread_create(&thread, NULL, answer, job) != 0) {
    [job release];
    raiseInvalid(@"the double cannot start a thread");
  } else if (hangs) {
    pthread_detach(thread);
  } else {
    ThreadJoiner* joiner = [[ThreadJoiner new] autorelease];
    joiner->thread = thread;
  }
}

- (id)modelStructure {
  return [MLModelStructure of:json];
}

- (id)computeDeviceUsageForMLProgramOperation:(MLModelStructureProgramOperation*)op {
  requireClass(op, [MLModelStructureProgramOperation class]);
  NSNumber* suitsAne = [op->json objectForKey:@"suitsAne"];
  if (!suitsAne || faultIs("coreml", "no-usage")) return nil;
  Class device = [MLCPUComputeDevice class];
  if (units == cpuAndGpu || units == allUnits) device = [MLGPUComputeDevice class];
  if ([suitsAne boolValue] && (units == cpuAndNeuralEngine || units == allUnits))
    device = [MLNeuralEngineComputeDevice class];
  return [MLComputePlanDeviceUsage of:[[device new] autorelease]];
}

- (id)estimatedCostOfMLProgramOperation:(MLModelStructureProgramOperation*)op {
  requireClass(op, [MLModelStructureProgramOperation class]);
  return [MLComputePlanCost of:[op->json objectForKey:@"weight"]];
}

@end
