// A stand-in for libcuda that knows the kernels in kernels.ptx. It aborts on a misuse that the real
// driver would punish, holds back queued work until it is waited for, and reports leaks at exit.
// Macros choose the GPU and the faults.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef CAPABILITY
#define CAPABILITY 86
#endif
#ifndef INIT_RESULT
#define INIT_RESULT 0
#endif
#ifndef LOAD_RESULT
#define LOAD_RESULT 0
#endif
#ifndef KERNEL_RESULT
#define KERNEL_RESULT 0
#endif

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_PTX = 218, NOT_FOUND = 500, NOT_READY = 600 };
enum { MAX_SHARED = 99 * 1024 };

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "%s: %s is false\n", __func__, #condition), abort()
#define IN_CONTEXT REQUIRE(pushed == 1 && retained > 0)

typedef struct { int parameters, shared_limit; } Function;
typedef struct { Function add, below_ten; } Module;
typedef struct { enum { COPY, ADD, BELOW_TEN, RECORD } kind; void *a, *b, *c; size_t count; } Work;
typedef struct { int count; Work work[1024]; } Stream;
// A kernel takes one tick, of 1 ms. A transfer to or from the host takes 100.
typedef struct { long tick; } Event;

static __thread int pushed;
static int initialized, retained, live, fault;
static long clock_ticks;

static void *create(size_t bytes) { return live++, calloc(1, bytes); }
static int destroy(void *handle) { IN_CONTEXT; return live--, free(handle), 0; }
__attribute__((destructor)) static void report_leaks(void) { REQUIRE(!live && !retained); }

static int enqueue(Stream *stream, Work work) {
    IN_CONTEXT;
    REQUIRE(stream->count < 1024);
    stream->work[stream->count++] = work;
    return 0;
}

int cuInit(unsigned flags) { REQUIRE(flags == 0); initialized = !INIT_RESULT; return INIT_RESULT; }
int cuDeviceGetCount(int *count) { REQUIRE(initialized); return *count = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { REQUIRE(ordinal == 0); return *device = 7, 0; }
int cuDeviceGetName(char *name, int length, int device) {
    REQUIRE(device == 7);
    return snprintf(name, length, "Mock GPU"), 0;
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    REQUIRE(device == 7 && (attribute == 75 || attribute == 76 || attribute == 97));
    *value = attribute == 75 ? CAPABILITY / 10 : attribute == 76 ? CAPABILITY % 10 : MAX_SHARED;
    return 0;
}
int cuGetErrorName(int error, const char **name) {
    static __thread char text[32];
    return snprintf(text, sizeof text, "ERROR_%d", error), *name = text, 0;
}
int cuGetErrorString(int error, const char **words) { return *words = error ? "failed" : "", 0; }

int cuDevicePrimaryCtxRetain(void **context, int device) {
    REQUIRE(device == 7);
    return retained++, *context = &retained, 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { REQUIRE(device == 7); return retained--, 0; }
int cuCtxPushCurrent_v2(void *context) { REQUIRE(context == &retained); return pushed++, 0; }
int cuCtxPopCurrent_v2(void **context) { IN_CONTEXT; return pushed--, *context = &retained, 0; }

int cuStreamCreate(Stream **stream, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags <= 1);
    return *stream = create(sizeof(Stream)), 0;
}
int cuStreamDestroy_v2(Stream *stream) { REQUIRE(!stream->count); return destroy(stream); }
int cuStreamSynchronize(Stream *stream) {
    IN_CONTEXT;
    for (Work *w = stream->work; w < stream->work + stream->count && !fault; w++) {
        float *a = w->a, *b = w->b, *c = w->c;
        if (w->kind == COPY) memcpy(w->b, w->a, w->count), clock_ticks += w->c ? 100 : 0;
        if (w->kind == RECORD) ((Event *)w->a)->tick = clock_ticks + 1;
        if (w->kind == ADD) for (size_t i = 0; i < w->count; i++) c[i] = a[i] + b[i];
        if (w->kind == BELOW_TEN) *(char *)w->b = *a < 10;
        if (w->kind == ADD || w->kind == BELOW_TEN) clock_ticks++, fault = KERNEL_RESULT;
    }
    return stream->count = 0, fault;
}

int cuModuleLoadDataEx(Module **module, const char *ptx, unsigned count, int *options, void **values) {
    IN_CONTEXT;
    REQUIRE(count == 2 && options[0] == 5 && options[1] == 6);
    if (LOAD_RESULT) return LOAD_RESULT;
    if (strncmp(ptx, ".version", 8)) {
        snprintf(values[0], (uintptr_t)values[1], "ptxas line 1: cannot parse '%s'\n", ptx);
        return INVALID_PTX;
    }
    *module = create(sizeof(Module));
    **module = (Module){{3, 48 * 1024}, {2, 48 * 1024}};
    return 0;
}
int cuModuleUnload(Module *module) { return destroy(module); }
int cuModuleGetFunction(Function **function, Module *module, const char *name) {
    IN_CONTEXT;
    if (!strcmp(name, "add")) return *function = &module->add, 0;
    if (!strcmp(name, "below_ten")) return *function = &module->below_ten, 0;
    return NOT_FOUND;
}
int cuFuncSetAttribute(Function *function, int attribute, int value) {
    IN_CONTEXT;
    REQUIRE(attribute == 8);
    return value > MAX_SHARED ? INVALID_VALUE : (function->shared_limit = value, 0);
}
int cuLaunchKernel(Function *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, Stream *stream, void **parameters, void **extra) {
    REQUIRE(!parameters && extra[0] == (void *)1 && extra[2] == (void *)2 && !extra[4]);
    if (gx * gy * gz != 1 || by * bz != 1 || (int)shared > function->shared_limit) return INVALID_VALUE;
    if (*(size_t *)extra[3] != function->parameters * sizeof(void *)) return INVALID_VALUE;
    void **p = extra[1];
    if (function->parameters == 2) return enqueue(stream, (Work){BELOW_TEN, p[0], p[1], 0, bx});
    return enqueue(stream, (Work){ADD, p[0], p[1], p[2], bx});
}

int cuMemAlloc_v2(void **address, size_t bytes) {
    IN_CONTEXT;
    return !bytes ? INVALID_VALUE : bytes > 1 << 30 ? OUT_OF_MEMORY : (*address = create(bytes), 0);
}
int cuMemFree_v2(void *address) { return destroy(address); }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, Stream *stream) {
    return enqueue(stream, (Work){COPY, from, to, from, bytes});
}
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, Stream *stream) {
    return enqueue(stream, (Work){COPY, from, to, to, bytes});
}
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes, Stream *stream) {
    return enqueue(stream, (Work){COPY, from, to, 0, bytes});
}

int cuEventCreate(Event **event, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == 0);
    return *event = create(sizeof(Event)), 0;
}
int cuEventRecord(Event *event, Stream *stream) {
    return event->tick = 0, enqueue(stream, (Work){RECORD, event, 0, 0, 0});
}
int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
    return start->tick && end->tick ? (*milliseconds = end->tick - start->tick, 0) : NOT_READY;
}
#ifndef OLD_DRIVER
int cuEventDestroy_v2(Event *event) { return destroy(event); }
#endif
