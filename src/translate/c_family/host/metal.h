// Runs the model "@ENTRY@" on a Metal device. Compiled by tosac. Swift takes this as a bridging header.
//
// Tensors are dense and row-major, at offsets in their buffers that are multiples of 16 bytes. An
// output may not overlap any other tensor, unless the list below says so. An empty tensor's buffer
// may be nil. An i1 is a byte, and an i48 is 8 bytes.
//
@EACH_ENTRY@
@TENSORS_DESCRIBED@
@EACH_ENTRY@

#pragma once

#import <Metal/Metal.h>

#ifdef __cplusplus
extern "C" {
#endif

// The kernels, weights, variables and scratch memory. Its calls must all go to one command queue.
typedef struct @NAME@_model @NAME@_model;

// `folder` has the bundle's weights.safetensors and kernels.metal, which is compiled now. If the
// application has compiled that itself, it passes the `library`, and else nil. On failure the result
// is null, and `error` is set unless it is null.
@NAME@_model* @NAME@_load(
    id<MTLDevice> device,
    const char* folder,
    id<MTLLibrary> library,
    NSError** error);

// Command buffers keep what they still need, unless they were made with unretained references.
void @NAME@_free(@NAME@_model* model);
@EACH_ENTRY@

// What is wrong with these dynamic dimensions, or null if the model takes them.
const char* @CALL@_check(@ONLY_DIMENSIONS@);

// Writes the shape of output number `output`, and returns its rank; -1 if there is none.
int @CALL@_output_shape(@DIMENSIONS@
    int output,
    long long* shape);

// Encodes one call, and returns the command buffer that the caller is to commit. That is `commands`,
// unless the call had to see a value: a loop's or a branch's condition, or whether an assertion
// failed. It has then committed `commands`, waited, and gone on in a new one of the same queue. On
// failure the result is nil, and `error` is set unless it is null.
id<MTLCommandBuffer> @CALL@_run(
    @NAME@_model* model,@TENSORS@@DIMENSIONS@
    id<MTLCommandBuffer> commands,
    NSError** error);
@EACH_ENTRY@

#ifdef __cplusplus
}
#endif
