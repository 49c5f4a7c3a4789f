// milane/c.h, from plain C99. The argument is a folder from write_checkpoint.
#include "milane/c.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(truth) expect((truth), #truth, __LINE__)
#define OK(call) EXPECT((call) == MILANE_OK)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(milane_last_error(), words))

static void expect(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "c_test.c:%d: expected %s\nlast error: %s\n", line, text, milane_last_error());
  exit(1);
}

/// `y` is the sum of every `x` so far.
static void writeCounter(void) {
  FILE* file = fopen("counter.mil", "w");
  EXPECT(file != NULL);
  fputs(
      "program(1.3) { func main<ios18>(state<tensor<fp16, [1, 2]>> sum, tensor<fp16, [1, ?]> x) {\n"
      "  tensor<fp16, [1, 2]> old = read_state(input = sum);\n"
      "  tensor<fp16, [1, 2]> y = add(x = old, y = x);\n"
      "  write_state(input = sum, data = y);\n"
      "} -> (y); }",
      file);
  EXPECT(fclose(file) == 0);
}

static const int64_t pair[] = {1, 2};

static milane_session* openCounter(void) {
  const milane_shape shape = {"x", pair, 2};
  const milane_options compiling = {
      .size = sizeof compiling, .target = "m4", .shapes = &shape, .shape_count = 1};
  const milane_options opening = {.size = sizeof opening, .device = MILANE_DEVICE_SIM};
  milane_model* model = NULL;
  milane_session* session = NULL;
  OK(milane_compile("counter.mil", &compiling, &model));
  OK(milane_save(model, "counter.ane"));
  milane_model_free(model);
  OK(milane_open("counter.ane", &opening, &model));
  EXPECT(strstr(milane_device_description(model), "h16") != NULL);
  OK(milane_session_new(model, &session));
  milane_model_free(model);
  return session;
}

static void setSecondToOne(void* user, const milane_memory* memory) {
  const uint16_t one = 0x3C00;
  *(size_t*)user = memory->rank;
  EXPECT(memory->dtype == MILANE_FP16);
  memcpy((char*)memory->bytes + memory->strides[1], &one, sizeof one);
}

static void keepsState(void) {
  milane_session* session = openCounter();
  milane_port port;
  size_t count = 0;
  OK(milane_port_count(session, MILANE_INPUTS, &count));
  OK(milane_get_port(session, MILANE_INPUTS, 0, &port));
  EXPECT(count == 2 && port.is_state && strcmp(port.name, "sum") == 0 && port.sizes[1] == 2);

  const float x[] = {1, 200};
  float y[2] = {0, 0};
  int8_t small[2];
  FAILS(milane_run(session), MILANE_ERROR, "'x' has not been written");
  OK(milane_write(session, "x", MILANE_FP32, x, pair, 2));
  OK(milane_run(session));
  OK(milane_access(session, "x", setSecondToOne, &count));
  OK(milane_run(session));
  OK(milane_read(session, "y", MILANE_FP32, y, 2));
  EXPECT(y[0] == 2 && y[1] == 201 && count == 2);

  FAILS(milane_read(session, "y", MILANE_FP32, y, 1), MILANE_ERROR, "must be 2");
  FAILS(milane_read(session, "y", MILANE_INT8, small, 2), MILANE_ERROR, "holds 201");
  FAILS(milane_write(session, "x", MILANE_FP32, x, pair, 1), MILANE_ERROR, "shape");
  FAILS(milane_write(session, "z", MILANE_FP32, x, pair, 2), MILANE_ERROR, "'z'");
  FAILS(milane_write(session, "x", (milane_dtype)99, x, pair, 2), MILANE_MISUSE, "dtype");
  FAILS(milane_get_port(session, MILANE_OUTPUTS, 1, &port), MILANE_MISUSE, "index");
  FAILS(milane_select(session, "other", NULL, 0), MILANE_ERROR, "other");
  milane_session_free(session);
}

static void optionsCanGrow(void) {
  struct {
    milane_options known;
    int64_t later;
  } newer;
  milane_model* model = NULL;
  memset(&newer, 0, sizeof newer);
  FAILS(milane_open("counter.mil", &newer.known, &model), MILANE_MISUSE, "size");
  newer.known.size = sizeof newer;
  OK(milane_open("counter.mil", &newer.known, &model));
  milane_model_free(model);
  newer.later = 1;
  FAILS(milane_open("counter.mil", &newer.known, &model), MILANE_MISUSE, "this release");
  newer.later = 0;
  newer.known.reserved = 1;
  FAILS(milane_open("counter.mil", &newer.known, &model), MILANE_MISUSE, "'reserved'");

  // Nothing beyond an older caller's size is read.
  size_t* older = malloc(sizeof *older);
  *older = sizeof *older;
  OK(milane_open("counter.mil", (const milane_options*)older, &model));
  milane_model_free(model);
  free(older);
}

static void* failElsewhere(void* unused) {
  EXPECT(strcmp(milane_last_error(), "") == 0);
  FAILS(milane_run(NULL), MILANE_MISUSE, "'session' is null");
  return unused;
}

static void eachThreadHasItsLastError(void) {
  milane_model* model = NULL;
  pthread_t thread;
  FAILS(milane_open("absent.mil", NULL, &model), MILANE_ERROR, "absent.mil");
  EXPECT(pthread_create(&thread, NULL, failElsewhere, NULL) == 0 &&
         pthread_join(thread, NULL) == 0);
  EXPECT(model == NULL && strcmp(milane_last_error_code(), "unreadable-file") == 0);
}

static bool stopAtOnce(void* user, int32_t token) {
  *(int32_t*)user = token;
  return false;
}

static void generates(const char* folder) {
  char name[4096];
  int32_t expected[6], tokens[3], heard = -1;
  snprintf(name, sizeof name, "%s/expected.txt", folder);
  FILE* file = fopen(name, "r");
  for (int i = 0; i < 6; ++i) EXPECT(file && fscanf(file, "%d", &expected[i]) == 1);
  fclose(file);

  const milane_options options = {.size = sizeof options, .context = 8};
  const milane_sampling sampling = {
      .size = sizeof sampling, .on_token = stopAtOnce, .user = &heard};
  milane_model* model = NULL;
  milane_text* text = NULL;
  size_t count = 0;
  OK(milane_compile(folder, &options, &model));
  OK(milane_text_new(model, &text));
  milane_model_free(model);
  OK(milane_generate(text, expected, 3, NULL, tokens, 3, &count));
  EXPECT(count == 3 && memcmp(tokens, expected + 3, sizeof tokens) == 0);
  FAILS(milane_generate(text, expected, 6, NULL, tokens, 3, &count), MILANE_ERROR, "cache-full");
  OK(milane_text_reset(text));
  OK(milane_generate(text, expected, 3, &sampling, tokens, 3, &count));
  EXPECT(count == 1 && heard == expected[3]);
  milane_text_free(text);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  writeCounter();
  keepsState();
  optionsCanGrow();
  eachThreadHasItsLastError();
  generates(argv[1]);
  return 0;
}
