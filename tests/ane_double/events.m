// Shared events, and the thread on which the device runs the requests that have them.
#include <pthread.h>
#include <unistd.h>

#include "client.h"
#include "controls.h"

void* objc_autoreleasePoolPush(void);
void objc_autoreleasePoolPop(void* pool);

/// An MTLSharedEvent as Metal's validation layer wraps it.
@interface WrappedEvent : CountedObject {
  unsigned long long value;
}
@end

@implementation WrappedEvent

- (unsigned long long)signaledValue {
  return __atomic_load_n(&value, __ATOMIC_SEQ_CST);
}

- (void)setSignaledValue:(unsigned long long)next {
  __atomic_store_n(&value, next, __ATOMIC_SEQ_CST);
}

@end

@interface MetalEvent : WrappedEvent
@end

@implementation MetalEvent

- (unsigned)eventPort {
  return 1;
}

@end

void* aneDoubleMakeEvent(int isWrapped) { return isWrapped ? [WrappedEvent new] : [MetalEvent new]; }

@interface EventPoint : CountedObject {
 @public
  MetalEvent* event;
  unsigned long long value;
}
@end

@implementation EventPoint

+ (id)at:(unsigned long long)value of:(MetalEvent*)event {
  if (![event respondsToSelector:@selector(eventPort)])
    raiseInvalid(@"-[MTLDebugSharedEvent eventPort]: unrecognized selector");
  EventPoint* point = [[self new] autorelease];
  point->event = [event retain];
  point->value = value;
  return point;
}

- (void)dealloc {
  [event release];
  [super dealloc];
}

@end

@interface _ANESharedWaitEvent : EventPoint
@end

@implementation _ANESharedWaitEvent

+ (id)waitEventWithValue:(unsigned long long)value
             sharedEvent:(id)event
               eventType:(unsigned long long)type {
  return type == 0 ? [self at:value of:event] : nil;
}

@end

@interface _ANESharedSignalEvent : EventPoint
@end

@implementation _ANESharedSignalEvent

+ (id)signalEventWithValue:(unsigned long long)value
               symbolIndex:(unsigned)symbol
                 eventType:(long long)type
               sharedEvent:(id)event {
  return symbol == 0 && type == 0 ? [self at:value of:event] : nil;
}

@end

@interface _ANESharedEvents : CountedObject {
 @public
  NSArray* signals;
  NSArray* waits;
}
@end

@implementation _ANESharedEvents

+ (id)sharedEventsWithSignalEvents:(NSArray*)signals waitEvents:(NSArray*)waits {
  for (id each in signals) requireClass(each, [_ANESharedSignalEvent class]);
  for (id each in waits) requireClass(each, [_ANESharedWaitEvent class]);
  if ([signals count] == 0) return nil;
  _ANESharedEvents* events = [[self new] autorelease];
  events->signals = [signals copy];
  events->waits = [waits copy];
  return events;
}

- (void)dealloc {
  [signals release];
  [waits release];
  [super dealloc];
}

@end

struct Job {
  _ANEModel* model;
  _ANERequest* request;
  struct Job* next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t hasJobs = PTHREAD_COND_INITIALIZER;
/// Newest first, so that only their events order them.
static struct Job* jobs;

static bool mayStart(const struct Job* job) {
  for (EventPoint* wait in ((_ANESharedEvents*)job->request->events)->waits) {
    if ([wait->event signaledValue] < wait->value) return false;
  }
  return true;
}

/// A run that fails signals nothing.
static void run(struct Job* job) {
  NSError* error = nil;
  const bool succeeded = job->model->program && evaluateNow(job->model, job->request, &error);
  for (EventPoint* signal in ((_ANESharedEvents*)job->request->events)->signals) {
    if (succeeded) [signal->event setSignaledValue:signal->value];
  }
  [job->model release];
  INVOKE_BLOCK(job->request->handler, (bool, NSError*), succeeded, error);
  [job->request release];
  free(job);
}

static void* serve(void* unused) {
  for (;;) {
    pthread_mutex_lock(&mutex);
    while (!jobs) pthread_cond_wait(&hasJobs, &mutex);
    void* pool = objc_autoreleasePoolPush();
    struct Job** link = &jobs;
    while (*link && !mayStart(*link)) link = &(*link)->next;
    struct Job* job = *link;
    if (job) *link = job->next;
    pthread_mutex_unlock(&mutex);
    job ? run(job) : (void)usleep(200);
    objc_autoreleasePoolPop(pool);
  }
  return unused;
}

static void startDevice(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, serve, NULL);
}

void evaluateLater(_ANEModel* model, _ANERequest* request) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, startDevice);
  struct Job* job = malloc(sizeof *job);
  pthread_mutex_lock(&mutex);
  *job = (struct Job){[model retain], [request retain], jobs};
  jobs = job;
  pthread_cond_signal(&hasJobs);
  pthread_mutex_unlock(&mutex);
}
