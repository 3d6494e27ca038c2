// Runs the model "@ENTRY@" on the current device. Compiled by tosac.
//
// Tensors are dense and row-major, in device memory, at multiples of 16 bytes. An output may not
// overlap any other tensor, unless the list below says so. An empty tensor may be null. An i1 is a
// byte, and an i48 is 8 bytes.
//
@EACH_ENTRY@
@TENSORS_DESCRIBED@
@EACH_ENTRY@

#pragma once

#include <@RUNTIME@>

#ifdef __cplusplus
extern "C" {
#endif

// The weights, variables and scratch memory. It serves one call at a time.
typedef struct @NAME@_model @NAME@_model;

// `weights_file` is the bundle's weights.safetensors. If that cannot be read, or lacks a
// tensor of the right name and size, the result is @API@ErrorInvalidValue.
@API@Error_t @NAME@_load(const char* weights_file, @NAME@_model** model);

void @NAME@_free(@NAME@_model* model);
@EACH_ENTRY@

// What is wrong with these dynamic dimensions, or null if the model takes them.
const char* @CALL@_check(@ONLY_DIMENSIONS@);

// Writes the shape of output number `output`, and returns its rank; -1 if there is none.
int @CALL@_output_shape(@DIMENSIONS@
    int output,
    long long* shape);

// Queues one call on `stream`. It waits for the stream only to read a loop's or a branch's
// condition, to grow the scratch memory, or to see whether an assertion about values failed. Then
// the result is @API@ErrorAssert; after a captured call's replay, that of the next plain call is.
@API@Error_t @CALL@_run(
    @NAME@_model* model,@TENSORS@@DIMENSIONS@
    @API@Stream_t stream);
@EACH_ENTRY@

// The message of the last assertion that failed a call, or null.
const char* @NAME@_failure(const @NAME@_model* model);

#ifdef __cplusplus
}
#endif
