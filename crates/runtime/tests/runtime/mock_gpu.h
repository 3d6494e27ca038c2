// The GPU behind mock_cuda.c and mock_hip.c. It knows the kernels in kernels.cu. It aborts on a
// misuse that a real driver would punish, holds back queued work until it is waited for, and reports
// leaks at exit. The two APIs number their errors alike.
//
// Its functions have the vendor's own types, which the file that includes it names: `Status`,
// `Address`, `CaptureStatus`, `CaptureMode`, `CaptureId`, and the structures behind the handles.

#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct FUNCTION Function;
typedef struct MODULE Module;
typedef struct STREAM Stream;
typedef struct EVENT Event;

#ifndef INIT_RESULT
#define INIT_RESULT 0
#endif
#ifndef LOAD_RESULT
#define LOAD_RESULT 0
#endif
#ifndef KERNEL_RESULT
#define KERNEL_RESULT 0
#endif
#ifndef PIN_RESULT
#define PIN_RESULT 0
#endif

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600 };

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "%s: %s is false\n", __func__, #condition), abort()
#define IN_CONTEXT REQUIRE(is_current())

// Whether this thread's calls go to the GPU.
static int is_current(void);
static void run_all(void);

// The runtime's own kernel runs as it is written.
static struct { unsigned x; } blockIdx, blockDim, threadIdx;
#undef __global__
#define __global__ static
#include "../../src/device/gpu/strided.hip"

// The kernels start at ADD.
typedef enum { COPY, RECORD, WAIT, ADD, BELOW_TEN, REVERSE, STRIDED } Kind;
// `nodes` counts the graph nodes that launch it.
struct FUNCTION { Kind kind; size_t argument_bytes; unsigned shared_limit; int nodes; };
struct MODULE { Function add, below_ten, reverse, strided; const void *image; };
// `serials` are those of the blocks that a, b and c were in when the work was described.
typedef struct { Kind kind; void *a, *b, *c; size_t count; int parameters[3]; long serials[3]; Strided *strided; } Work;
// A host that runs further ahead than this has no bound.
enum { MOST_QUEUED = 8192 };
struct STREAM { long queued, done; int is_destroyed; Stream *next; Work work[MOST_QUEUED]; };
// A kernel takes one tick, of 1 ms. A transfer to or from the host takes 100, as does a copy of 2 MiB.
struct EVENT { int is_timed; long tick, end; Stream *stream; };

// The work of this stream from `capture_start` on is only recorded. What would spoil that aborts.
static Stream *captured_stream;
static long capture_start;
static __thread CaptureMode capture_mode;
#define NOT_IN_CAPTURE REQUIRE(!captured_stream)
#define UNSAFE_IN_CAPTURE REQUIRE(!captured_stream || capture_mode == RELAXED_MODE)
#define NOT_CAPTURED(stream) REQUIRE(resolve(stream) != captured_stream)

static Status exchange_capture_mode(CaptureMode *mode) {
    CaptureMode old = capture_mode;
    return capture_mode = *mode, *mode = old, 0;
}

static _Atomic int live;
_Atomic int mock_live_modules;
static int fault;
static long clock_ticks;

// The calls so far, as `Counts` in replay.rs has them.
struct {
    _Atomic long allocations, waits, unpinned_transfers, plain_commands;
    _Atomic long graphs_begun, graph_launches, updates, live_graphs;
    _Atomic long early_launches, early_edges;
} mock_counts;

static void *create(size_t bytes) { return live++, calloc(1, bytes); }
static Status destroy(void *handle) { IN_CONTEXT; return live--, free(handle), 0; }
__attribute__((destructor)) static void report_leaks(void) { REQUIRE(!live); }

// Device memory and pinned memory. A freed block is the next one handed out, with a new serial.
enum { BLOCKS = 48, BLOCK_BYTES = 16 << 20 };
static _Alignas(256) char memory[BLOCKS][BLOCK_BYTES];
typedef struct { long serial; size_t bytes; int is_pinned; } Block;
static Block blocks[BLOCKS];

// The live block that holds these bytes, or else zeros.
static Block block_at(const void *address, size_t bytes) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)memory;
    if (offset >= sizeof memory) return (Block){0};
    Block block = blocks[offset / BLOCK_BYTES];
    return offset % BLOCK_BYTES + bytes <= block.bytes ? block : (Block){0};
}
static int is_on_device(const void *address, size_t bytes) {
    return block_at(address, bytes).serial && !block_at(address, bytes).is_pinned;
}
static Status take_block(void **address, size_t bytes, int is_pinned) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    if (!bytes) return INVALID_VALUE;
    for (int i = 0; i < BLOCKS && bytes <= BLOCK_BYTES; i++) {
        if (blocks[i].serial) continue;
        blocks[i] = (Block){++mock_counts.allocations, bytes, is_pinned};
        return live++, *address = memset(memory[i], 0xff, bytes), 0;
    }
    return OUT_OF_MEMORY;
}
static Status free_block(void *address, int is_pinned) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    // Both drivers let the work in flight end first.
    run_all();
    uintptr_t offset = (uintptr_t)address - (uintptr_t)memory;
    Block block = block_at(address, 1);
    REQUIRE(block.serial && block.is_pinned == is_pinned && offset % BLOCK_BYTES == 0);
    return live--, blocks[offset / BLOCK_BYTES] = (Block){0}, 0;
}
static Status allocate(Address *address, size_t bytes) { return take_block((void **)address, bytes, 0); }
static Status release(Address address) { return free_block((void *)address, 0); }
static Status allocate_pinned(void **address, size_t bytes, unsigned flags) {
    REQUIRE(flags == 0);
    return PIN_RESULT ? PIN_RESULT : take_block(address, bytes, 1);
}
static Status release_pinned(void *address) { return free_block(address, 1); }

static Work with_serials(Work work) {
    void *places[] = {work.a, work.b, work.c};
    for (int i = 0; i < 3; i++) work.serials[i] = block_at(places[i], 1).serial;
    return work;
}
static int memory_is_unchanged(const Work *work) {
    Work now = with_serials(*work);
    return !memcmp(now.serials, work->serials, sizeof now.serials);
}

// Nothing orders the two default streams with the others, which do not block. But a captured stream
// may be one that does, and then any use of the legacy stream spoils its capture.
static Stream *streams, *legacy_stream;
static __thread Stream *thread_stream;

static Stream *new_stream(void) {
    Stream *stream = calloc(1, sizeof(Stream));
    return stream->next = streams, streams = stream;
}
static Stream *resolve(Stream *stream) {
    REQUIRE(stream || !captured_stream);
    if (!stream) return legacy_stream ? legacy_stream : (legacy_stream = new_stream());
    if (stream == PER_THREAD_STREAM) return thread_stream ? thread_stream : (thread_stream = new_stream());
    REQUIRE(!stream->is_destroyed);
    return stream;
}

static Status enqueue(Stream *stream, Work work) {
    IN_CONTEXT;
    stream = resolve(stream);
    REQUIRE(stream->queued - stream->done < MOST_QUEUED);
    stream->work[stream->queued++ % MOST_QUEUED] = work;
    return 0;
}

static void run_strided(Work *w) {
    Strided *s = w->strided;
    for (blockIdx.x = 0; blockIdx.x < w->parameters[0]; blockIdx.x++)
        for (blockDim.x = w->count, threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
            copy_strided(w->a, w->b, *s);
}
// Runs the first `end` pieces of a stream's work, and of other streams only what those wait for.
static void run_until(Stream *stream, long end) {
    while (stream->done < end) {
        Work *w = &stream->work[stream->done++ % MOST_QUEUED];
        if (fault) continue;
        REQUIRE(memory_is_unchanged(w));
        float *a = w->a, *b = w->b, *c = w->c;
        int *p = w->parameters;
        if (w->kind == COPY) memcpy(w->b, w->a, w->count), clock_ticks += w->c || w->count >= 1 << 21 ? 100 : 0;
        if (w->kind == RECORD) ((Event *)w->a)->tick = clock_ticks + 1;
        if (w->kind == WAIT) run_until(w->a, w->count);
        if (w->kind == ADD) for (size_t i = 0; i < w->count; i++) c[i] = a[i] + b[i];
        if (w->kind == BELOW_TEN) *(char *)w->b = *a < 10;
        if (w->kind == REVERSE) for (size_t i = 0; i < w->count; i++) b[i] = a[p[0] - i] * p[1] + p[2];
        if (w->kind == STRIDED) run_strided(w);
        if (w->kind >= ADD) clock_ticks++, fault = KERNEL_RESULT;
    }
}

static Status create_stream(Stream **stream, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == NON_BLOCKING);
    return live++, *stream = new_stream(), 0;
}
// It stays in memory, since an event may still name it.
static Status destroy_stream(Stream *stream) {
    IN_CONTEXT;
    REQUIRE(resolve(stream)->done == stream->queued);
    return live--, stream->is_destroyed = 1, 0;
}
static Status synchronize(Stream *stream) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    NOT_CAPTURED(stream);
    mock_counts.waits++;
    stream = resolve(stream);
    return run_until(stream, stream->queued), fault;
}
static void run_all(void) {
    for (Stream *stream = streams; stream; stream = stream->next)
        run_until(stream, stream == captured_stream ? capture_start : stream->queued);
}
// No capture mode allows this one.
static Status synchronize_device(void) {
    IN_CONTEXT;
    NOT_IN_CAPTURE;
    mock_counts.waits++;
    return run_all(), fault;
}
static Status capture_status(Stream *stream, CaptureStatus *status) {
    IN_CONTEXT;
    return *status = resolve(stream) == captured_stream ? CAPTURING : NOT_CAPTURING, 0;
}

static int is_elf(const void *image) { return !strncmp(image, ELFMAG, SELFMAG); }
static Status create_module(Module **module, const void *image, unsigned shared) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    mock_live_modules++;
    *module = create(sizeof(Module));
    **module = (Module){{ADD, 24, shared}, {BELOW_TEN, 16, shared}, {REVERSE, 28, shared},
                        {STRIDED, 16 + sizeof(Strided), shared}, image};
    return 0;
}
static Status unload_module(Module *module) {
    UNSAFE_IN_CAPTURE;
    REQUIRE(!module->add.nodes && !module->below_ten.nodes && !module->reverse.nodes);
    return destroy(module), mock_live_modules--, 0;
}
static Status find_function(Function **function, Module *module, const char *name) {
    IN_CONTEXT;
    if (!strcmp(name, "add")) return *function = &module->add, 0;
    if (!strcmp(name, "below_ten")) return *function = &module->below_ten, 0;
    if (!strcmp(name, "reverse")) return *function = &module->reverse, 0;
    if (!strcmp(name, "copy_strided")) return *function = &module->strided, 0;
    return NOT_FOUND;
}

typedef struct { unsigned x, y, z; } Size3;
typedef struct { Function *function; Size3 grid, block; unsigned shared; void **parameters, **extra; } Launch;

// The arguments are copied now, so the caller's memory is free again afterwards.
static Status describe_launch(Work *work, Launch launch) {
    Function *function = launch.function;
    Size3 grid = launch.grid, block = launch.block;
    void **extra = launch.extra;
    // `add` may take a tensor map first, which stands for its first operand.
    if (launch.parameters) {
        void ***p = (void ***)launch.parameters;
        REQUIRE(!extra && function->kind == ADD && p[0][0] == *p[1] && p[0][15] == *p[1]);
        return *work = with_serials((Work){ADD, p[0][0], *p[2], *p[3], block.x}), 0;
    }
    REQUIRE(extra[0] == PARAM(BUFFER_POINTER) && extra[2] == PARAM(BUFFER_SIZE) && extra[4] == PARAM(END));
    if ((grid.x != 1 && function->kind != STRIDED) || grid.y * grid.z != 1 || block.y * block.z != 1) return INVALID_VALUE;
    if (launch.shared > function->shared_limit) return INVALID_VALUE;
    if (*(size_t *)extra[3] != function->argument_bytes) return INVALID_VALUE;
    void **p = extra[1];
    *work = with_serials((Work){function->kind, p[0], p[1], function->kind == ADD ? p[2] : 0, block.x});
    REQUIRE(is_on_device(work->a, 1) && is_on_device(work->b, 1));
    if (work->kind == STRIDED) {
        work->strided = memcpy(malloc(sizeof(Strided)), p + 2, sizeof(Strided));
        work->parameters[0] = grid.x;
    } else if (work->kind != BELOW_TEN) {
        // Real kernels load whole vectors.
        REQUIRE(((uintptr_t)work->a | (uintptr_t)work->b | (uintptr_t)work->c) % 16 == 0);
    }
    if (work->kind == REVERSE) {
        REQUIRE(launch.shared >= block.x * sizeof(float));
        memcpy(work->parameters, p + 2, sizeof work->parameters);
    }
    return 0;
}
static Status launch(Function *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                  unsigned bz, unsigned shared, Stream *stream, void **parameters, void **extra) {
    Work work;
    int error = describe_launch(&work, (Launch){function, {gx, gy, gz}, {bx, by, bz}, shared, parameters, extra});
    mock_counts.plain_commands++;
    return error ? error : enqueue(stream, work);
}

static Work describe_copy(void *to, void *from, size_t bytes) {
    REQUIRE(bytes && is_on_device(to, bytes) && is_on_device(from, bytes));
    return with_serials((Work){COPY, from, to, 0, bytes});
}
static Status copy_on_device(Address to, Address from, size_t bytes, Stream *stream) {
    mock_counts.plain_commands++;
    return enqueue(stream, describe_copy((void *)to, (void *)from, bytes));
}
// The host's memory is touched only when the stream is waited for, which is as late as a driver may.
static Status transfer(void *to, void *from, void *host, size_t bytes, Stream *stream) {
    REQUIRE(is_on_device(host == to ? from : to, bytes));
    REQUIRE(block_at(host, 1).serial == block_at(host, bytes).serial);
    mock_counts.unpinned_transfers += !block_at(host, bytes).is_pinned;
    return enqueue(stream, with_serials((Work){COPY, from, to, to, bytes}));
}
static Status copy_to_device(Address to, const void *from, size_t bytes, Stream *stream) {
    return transfer((void *)to, (void *)from, (void *)from, bytes, stream);
}
static Status copy_to_host(void *to, Address from, size_t bytes, Stream *stream) {
    return transfer(to, (void *)from, to, bytes, stream);
}

static Status create_event(Event **event, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == 0 || flags == NO_TIMING);
    *event = create(sizeof(Event));
    return (*event)->is_timed = !flags, 0;
}
static Status record_event(Event *event, Stream *stream) {
    NOT_CAPTURED(stream);
    IN_CONTEXT;
    if (event->is_timed) event->tick = 0, enqueue(stream, (Work){RECORD, event});
    return event->stream = resolve(stream), event->end = event->stream->queued, 0;
}
static Status destroy_event(Event *event) { return destroy(event); }
// It waits for the event as that is now, whatever is recorded later.
static Status wait_event(Stream *stream, Event *event, unsigned flags) {
    NOT_CAPTURED(stream);
    REQUIRE(flags == 0 && event->stream);
    return enqueue(stream, (Work){WAIT, event->stream, 0, 0, event->end});
}
// How much work was left queued behind the events that were waited for: the least, and the waits.
_Atomic long mock_least_ahead = MOST_QUEUED, mock_event_waits;
static Status synchronize_event(Event *event) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    REQUIRE(event->stream);
    long ahead = event->stream->queued - event->end;
    if (ahead < mock_least_ahead) mock_least_ahead = ahead;
    return mock_event_waits++, run_until(event->stream, event->end), fault;
}
static Status elapsed_time(float *milliseconds, Event *start, Event *end) {
    return start->tick && end->tick ? (*milliseconds = end->tick - start->tick, 0) : NOT_READY;
}

static const char *error_name(Status error) {
    static __thread char text[32];
    return snprintf(text, sizeof text, "ERROR_%d", error), text;
}

// Exports one of these functions under the API's name for it. It must have the type in the header.
#define EXPORT(function, name) extern __typeof__(function) name __attribute__((alias(#function)))
