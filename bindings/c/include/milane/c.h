// milane for C99, and for the languages that import C, such as Swift. docs/c.md is the guide.
//
// A call that can fail returns a status, and changes none of its outputs unless that is MILANE_OK.
// No exception leaves a call. Text is UTF-8. Several threads may use one model, but only one at a
// time may use a session or a text.
#pragma once

// NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size)
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum milane_status {
  MILANE_OK = 0,
  MILANE_ERROR = 1,         ///< The model or its data is wrong.
  MILANE_MISUSE = 2,        ///< An argument is null or out of range.
  MILANE_DEVICE_ERROR = 3,  ///< The Neural Engine is missing, or it refused or failed.
  MILANE_OUT_OF_MEMORY = 4,
  MILANE_INTERNAL_ERROR = 5
} milane_status;

/// Such as "0.1.0".
const char* milane_version(void);
/// Why this thread's last failing call failed, for people; "" if none has. It lasts until the next.
const char* milane_last_error(void);
/// The same for programs: a code of docs/diagnostics.md.
const char* milane_last_error_code(void);

typedef enum milane_device {
  MILANE_DEVICE_AUTO,  ///< The Neural Engine if there is one, else the CPU.
  MILANE_DEVICE_CPU,
  MILANE_DEVICE_ANE,  ///< Never falls back.
  MILANE_DEVICE_SIM
} milane_device;

typedef enum milane_route {
  MILANE_ROUTE_AUTO,
  MILANE_ROUTE_CLIENT,
  MILANE_ROUTE_IN_MEMORY,
  MILANE_ROUTE_COREML  ///< The only one that an app in the App Store may use.
} milane_route;

typedef enum milane_weights {
  MILANE_WEIGHTS_UNCHANGED,
  MILANE_WEIGHTS_INT8,
  MILANE_WEIGHTS_PALETTE8,
  MILANE_WEIGHTS_PALETTE6,
  MILANE_WEIGHTS_PALETTE4,
  MILANE_WEIGHTS_AUTO
} milane_weights;

typedef enum milane_dtype {
  MILANE_OTHER,  ///< A port whose type is none of these takes and gives any that holds its values.
  MILANE_FP32,
  MILANE_FP16,
  MILANE_INT32,
  MILANE_INT64,
  MILANE_INT8,
  MILANE_UINT8,
  MILANE_BOOL
} milane_dtype;

/// The sizes for one input that has flexible ones.
typedef struct milane_shape {
  const char* input;
  const int64_t* sizes;
  size_t rank;
} milane_shape;

/// Set `size` to `sizeof(milane_options)`, so that later releases can add members. A member that is
/// zero has its default, and so do all if the pointer to the options is null.
typedef struct milane_options {
  size_t size;
  milane_device device;
  milane_route route;
  const char* target;    ///< Such as "m4". By default the folder's chip, this machine's, or "m1".
  const char* function;  ///< By default all.
  /// Hears the warnings of this call, and of later runs of the model. By default they go to
  /// standard error. `user` must last as long as the model, its sessions and its texts.
  void (*on_warning)(void* user, const char* code, const char* text);
  void* user;

  // Only for milane_compile.
  const milane_shape* shapes;
  size_t shape_count;
  int64_t context;  ///< The tokens that a checkpoint's cache holds.
  milane_weights weights;
  /// Zero. It fills what would be padding, in which a later member would go unnoticed.
  uint32_t reserved;
} milane_options;

// Models.

typedef struct milane_model milane_model;

/// Opens a compiled folder, or any other model as it is written.
milane_status milane_open(const char* path, const milane_options* options, milane_model** model);
/// Compiles MIL, a Core ML package, an ONNX file or a Hugging Face checkpoint.
milane_status milane_compile(const char* path, const milane_options* options, milane_model** model);
milane_status milane_save(const milane_model* model, const char* folder);
/// Where it runs, for people. It lasts as long as the model.
const char* milane_device_description(const milane_model* model);
/// Its sessions and texts go on working. Like the other such calls, this takes null.
void milane_model_free(milane_model* model);

// Sessions: a series of runs, each of which starts from the states that the last one left.

typedef struct milane_session milane_session;

typedef enum milane_side { MILANE_INPUTS, MILANE_OUTPUTS } milane_side;

/// What it points to lasts as long as the session.
typedef struct milane_port {
  const char* name;
  const int64_t* sizes;  ///< -1 for one that is known only at run time.
  size_t rank;
  milane_dtype dtype;
  bool is_state;  ///< States are among the inputs. They start as zeros.
} milane_port;

/// Element (i, j, ...) starts at the sum, over the axes, of
/// `index / interleave * stride + index % interleave * (bytes in one element)`.
typedef struct milane_memory {
  void* bytes;
  size_t byte_count;
  const int64_t *sizes, *strides, *interleave;
  size_t rank;
  milane_dtype dtype;  ///< On the Neural Engine, fp16 for a port that is declared as fp32.
} milane_memory;

milane_status milane_session_new(const milane_model* model, milane_session** session);
void milane_session_free(milane_session* session);
/// Makes later calls use `function`, or the default one if that is null, with the first of its sets
/// of shapes that agrees with `shapes`. Functions share the states that have one name and one type.
milane_status milane_select(milane_session* session, const char* function,
                            const milane_shape* shapes, size_t shapeCount);

milane_status milane_port_count(const milane_session* session, milane_side side, size_t* count);
milane_status milane_get_port(const milane_session* session, milane_side side, size_t index,
                              milane_port* port);

/// Copies dense, row-major elements to an input or a state. They are converted if their values fit.
milane_status milane_write(milane_session* session, const char* name, milane_dtype dtype,
                           const void* elements, const int64_t* sizes, size_t rank);
/// Runs on what was last written. Every input that is no state must have been.
milane_status milane_run(milane_session* session);
/// Copies `count` elements from any port, which must hold just so many, and all within `dtype`.
milane_status milane_read(milane_session* session, const char* name, milane_dtype dtype,
                          void* elements, size_t count);
/// Lets `use` read and write a port's own memory, for the length of the call. This also tells the
/// sizes of a flexible output, and counts as writing an input.
milane_status milane_access(milane_session* session, const char* name,
                            void (*use)(void* user, const milane_memory* memory), void* user);

// Texts: what a compiled checkpoint reads and continues.

typedef struct milane_text milane_text;

/// As milane_options. By default, each token is the likeliest.
typedef struct milane_sampling {
  size_t size;
  double temperature;
  int64_t top_k;
  double top_p;
  uint64_t seed;
  /// Hears each new token. Returning false stops.
  bool (*on_token)(void* user, int32_t token);
  void* user;
} milane_sampling;

milane_status milane_text_new(const milane_model* model, milane_text** text);
void milane_text_free(milane_text* text);
/// Adds `prompt` to the text, and puts up to `most` new tokens in `tokens`. It stops early after an
/// end token. The last new token is not added, so start the next prompt with it.
milane_status milane_generate(milane_text* text, const int32_t* prompt, size_t promptCount,
                              const milane_sampling* sampling, int32_t* tokens, size_t most,
                              size_t* count);
/// Empties it.
milane_status milane_text_reset(milane_text* text);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size)
