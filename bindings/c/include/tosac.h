/* The C interface of tosac, for C99 and C++. docs/c.md is its manual.
 *
 * Link one library: tosac has all of this, and tosac-runtime has all but the last part.
 *
 * A function that can fail returns NULL, or an error that the caller frees. On failure, a result that
 * it gives through a pointer to a pointer is NULL. Any other NULL is an error that names the argument,
 * except for a stream, an array of no elements, and the functions that return no error.
 *
 * Text is UTF-8 and ends in a NUL. Handles may be freed in any order. Threads may share a handle, so
 * long as none frees it or sets an option in it meanwhile.
 */
#ifndef TOSAC_H
#define TOSAC_H

#include <stddef.h>
#include <stdint.h>

/* DLPack's own header is used if it came first or is found here. If yours has another path, include it
 * before this one. */
#if !defined(DLPACK_DLPACK_H_) && defined(__has_include)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifndef DLPACK_DLPACK_H_
typedef enum {
  kDLCPU = 1,
  kDLCUDA = 2,
  kDLCUDAHost = 3,
  kDLROCM = 10,
  kDLROCMHost = 11,
  kDLCUDAManaged = 13
} DLDeviceType;

typedef enum {
  kDLInt = 0,
  kDLUInt = 1,
  kDLFloat = 2,
  kDLBfloat = 4,
  kDLBool = 6,
  kDLFloat8_e4m3fn = 10,
  kDLFloat8_e5m2 = 12,
  kDLFloat8_e8m0fnu = 14
} DLDataTypeCode;

typedef struct {
  DLDeviceType device_type;
  int32_t device_id;
} DLDevice;

typedef struct {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} DLDataType;

typedef struct {
  void *data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape;
  int64_t *strides; /* in elements; NULL is dense and row-major */
  uint64_t byte_offset;
} DLTensor;
#endif

/* ---- Version ---- */

#define TOSAC_VERSION_MAJOR 0
#define TOSAC_VERSION_MINOR 1
#define TOSAC_VERSION_PATCH 0

/* Of the library that is loaded, such as "0.1.0". */
const char *tosac_version(void);

/* ---- Errors ---- */

typedef struct tosac_error tosac_error;

/* Later versions may add kinds. */
typedef int32_t tosac_kind;
enum {
  TOSAC_OK = 0,
  TOSAC_ERROR_USAGE = 1,         /* a null pointer, or a wrong name, option or index */
  TOSAC_ERROR_INVALID = 2,       /* the program is not valid */
  TOSAC_ERROR_UNSUPPORTED = 3,   /* it is valid, but tosac cannot compile it */
  TOSAC_ERROR_OVER_LIMIT = 4,    /* it exceeds a limit of tosac or of the target */
  TOSAC_ERROR_BUNDLE = 5,        /* a bundle is damaged, or of a newer format */
  TOSAC_ERROR_TENSOR = 6,        /* a wrong count, type, shape, device or layout of tensors */
  TOSAC_ERROR_IO = 7,            /* a bundle's files could not be read or written */
  TOSAC_ERROR_UNAVAILABLE = 8,   /* the device is missing, or cannot do this */
  TOSAC_ERROR_OUT_OF_MEMORY = 9, /* on the host or on the device */
  TOSAC_ERROR_FAULT = 10,        /* the device rejected the code, or it went wrong there */
  TOSAC_ERROR_INTERRUPTED = 11,  /* by tosac_program_interrupt */
  TOSAC_ERROR_INTERNAL = 12      /* a fault in tosac */
};

/* One message of the compiler. Only the library makes these, and later versions may add fields. */
typedef struct {
  tosac_kind kind;     /* TOSAC_OK for a note */
  const char *message; /* without its place */
  const char *text;    /* all of it, as the command prints it */
  const char *file;    /* NULL if it is about no file */
  size_t line, column; /* from 1, or 0 if it is about no line */
} tosac_diagnostic;

/* For NULL, these three give TOSAC_OK, "" and NULL. What they give lasts as long as the error. */
tosac_kind tosac_error_kind(const tosac_error *error);
const char *tosac_error_message(const tosac_error *error);
/* NULL past the last one. Only the compiler's errors have any. */
const tosac_diagnostic *tosac_error_diagnostic(const tosac_error *error, size_t index);
void tosac_error_free(tosac_error *error);

/* ---- Bundles: compiled programs ---- */

typedef struct tosac_bundle tosac_bundle;

/* This and tosac_file come in arrays, so they never gain a field. */
typedef struct {
  /* i1 is an 8-bit kDLBool, i4 an 8-bit kDLInt, f4E2M1FN an 8-bit kDLUInt, and i48 a 64-bit kDLInt */
  DLDataType dtype;
  int32_t ndim;
  const int64_t *shape; /* -1 for a size that is known only in a call */
} tosac_type;

typedef struct {
  const char *name;
  const char *data; /* followed by a NUL, which `size` does not count */
  size_t size;
} tosac_file;

/* Only the library makes these, and later versions may add fields. */
typedef struct {
  const char *entry, *target, *arch;
  size_t input_count, output_count, file_count, note_count;
  const tosac_type *inputs, *outputs;
  const tosac_file *files;              /* the generated code */
  const tosac_diagnostic *const *notes; /* what the compiler said; they are not saved */
  size_t entry_count;
  const char *const *entries; /* the first is `entry`, whose inputs and outputs are above */
  /* One for each input and output, or NULL if the program has no names. */
  const char *const *input_names, *const *output_names;
} tosac_bundle_info;

tosac_error *tosac_bundle_load(const char *path, tosac_bundle **bundle);
/* Writes a folder, whole or not at all. It replaces an earlier bundle, and nothing else. */
tosac_error *tosac_bundle_save(const tosac_bundle *bundle, const char *path);
/* Another handle of the same bundle, with that entry function first. No weight is copied. */
tosac_error *tosac_bundle_with_entry(const tosac_bundle *bundle, const char *entry,
                                     tosac_bundle **result);
/* The answer lasts as long as the bundle. */
tosac_error *tosac_bundle_get_info(const tosac_bundle *bundle, const tosac_bundle_info **info);
/* Checks the inputs' types and shapes, and writes the `ndim` sizes that one output then has. */
tosac_error *tosac_bundle_output_shape(const tosac_bundle *bundle, const DLTensor *inputs,
                                       size_t input_count, size_t output, int64_t *shape,
                                       int32_t ndim);
void tosac_bundle_free(tosac_bundle *bundle);

/* ---- Devices, and programs: bundles that are loaded on one ---- */

typedef struct tosac_device tosac_device;
typedef struct tosac_program tosac_program;

/* Only the library makes these, and later versions may add fields. */
typedef struct {
  const char *device;   /* "sim", or the like of "NVIDIA H100 (sm_90)" */
  const char *fallback; /* NULL, or why "auto" took sim */
  DLDevice place;       /* of the tensors that it uses in place; kDLCPU if it copies all */
} tosac_program_info;

/* "auto", "sim", "cuda", "hip", "metal" or "vulkan"; or with an index, as in "cuda:1". */
tosac_error *tosac_device_open(const char *name, tosac_device **device);
void tosac_device_free(tosac_device *device);

tosac_error *tosac_program_load(const tosac_device *device, const tosac_bundle *bundle,
                                tosac_program **program);
/* The answer lasts as long as the program. */
tosac_error *tosac_program_get_info(const tosac_program *program, const tosac_program_info **info);

/* Reads the inputs and fills the outputs. Each is on the host or on the program's CUDA or HIP GPU, with
 * any strides and alignment. An output may be one of the inputs: on the GPU, a program that only
 * scatters into that input or loops over it then does so where it is.
 *
 * With only host tensors, it ignores `stream` and returns when it is done. Otherwise it queues the work
 * on `stream`, a cudaStream_t or hipStream_t for which NULL is the default stream, and the GPU tensors
 * must stay until the stream has passed it. Calls of one program take turns. */
tosac_error *tosac_program_run(tosac_program *program, const DLTensor *inputs, size_t input_count,
                               const DLTensor *outputs, size_t output_count, void *stream);
/* The same for any entry function, where that runs the first. All share the weights and variables. */
tosac_error *tosac_program_run_entry(tosac_program *program, const char *entry,
                                     const DLTensor *inputs, size_t input_count,
                                     const DLTensor *outputs, size_t output_count, void *stream);
/* Gets the number of rounds that are done, and the watched outputs, which are on the host and last until
 * it returns. It returns 0 to go on. It must not run or free the program. */
typedef int (*tosac_on_round)(void *context, uint64_t rounds, const DLTensor *watched, size_t count);
/* As tosac_program_run_entry, and after each round of the entry's last loop it shows `on_round` the
 * outputs whose numbers are in `watch`. If that says to stop, the loop ends and the rest of the program
 * runs. A GPU may have one more round queued by then, which counts in the results and is not shown. */
tosac_error *tosac_program_run_streaming(tosac_program *program, const char *entry,
                                         const DLTensor *inputs, size_t input_count,
                                         const DLTensor *outputs, size_t output_count, void *stream,
                                         const size_t *watch, size_t watch_count,
                                         tosac_on_round on_round, void *context);
/* Makes the running call, or else the next one, fail. Another thread or a signal handler may call it. */
tosac_error *tosac_program_interrupt(tosac_program *program);
/* Waits for its queued work. */
void tosac_program_free(tosac_program *program);

/* ---- The compiler, which is not in tosac-runtime ---- */

typedef struct tosac_options tosac_options;

tosac_error *tosac_options_new(tosac_options **options);
/* An option by the name of its flag in `tosac compile`, such as "target" and "hip", or "keep-f64" and
 * "true". docs/c.md lists them. */
tosac_error *tosac_options_set(tosac_options *options, const char *name, const char *value);
/* Takes the target and the architecture that suit the device, where they are not set. */
tosac_error *tosac_options_set_device(tosac_options *options, const tosac_device *device);
void tosac_options_free(tosac_options *options);

/* `text` has the `size` bytes of a file, such as MLIR or ONNX, and needs no NUL. Diagnostics call it
 * `name`. */
tosac_error *tosac_compile_text(const char *name, const char *text, size_t size,
                                const tosac_options *options, tosac_bundle **bundle);
tosac_error *tosac_compile_file(const char *path, const tosac_options *options,
                                tosac_bundle **bundle);

#ifdef __cplusplus
}
#endif

#endif
