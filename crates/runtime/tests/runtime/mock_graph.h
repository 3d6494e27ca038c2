// The graphs of the GPU in mock_gpu.h. As in the real drivers, a node copies its arguments when it
// is added, an instance copies the nodes, and a launch runs the instance as it is at that moment.

#ifndef ADD_NODE_RESULT
#define ADD_NODE_RESULT 0
#endif
#ifndef INSTANTIATE_RESULT
#define INSTANTIATE_RESULT 0
#endif
#ifndef UPDATE_RESULT
#define UPDATE_RESULT 0
#endif
#ifndef GRAPH_LAUNCH_RESULT
#define GRAPH_LAUNCH_RESULT 0
#endif

enum { MOST_NODES = 1024 };

// `after` is the index of the node that it waits for, or -1. A copy has no function.
typedef struct NODE { Work work; Function *function; int after; } Node;
typedef struct INSTANCE Instance;
// What a graph and its instances own. It is released with the last of them.
typedef struct USER_OBJECT { void *data; void (*release)(void *); int owners; struct USER_OBJECT *next; } UserObject;
typedef struct GRAPH { int count; Instance *instance; UserObject *owned; Node nodes[MOST_NODES]; } Graph;
struct INSTANCE { int count; Graph *graph; Stream *stream; long end; UserObject *owned; Node nodes[]; };

static void count_nodes(Node *nodes, int count, int change) {
    for (int i = 0; i < count; i++)
        if (nodes[i].function) nodes[i].function->nodes += change;
}

static void count_owners(UserObject *object, int change) {
    for (UserObject *next; object; object = next) {
        next = object->next;
        if (!(object->owners += change)) object->release(object->data), destroy(object);
    }
}
static Status create_user_object(UserObject **object, void *data, void (*release)(void *), unsigned owners,
                                 unsigned flags) {
    REQUIRE(owners == 1 && flags == NO_DESTRUCTOR_SYNC);
    *object = create(sizeof(UserObject));
    return **object = (UserObject){data, release, owners}, 0;
}
static Status retain_user_object(Graph *graph, UserObject *object, unsigned count, unsigned flags) {
    REQUIRE(count == 1 && flags == MOVE_TO_GRAPH);
    return object->next = graph->owned, graph->owned = object, 0;
}

static Status create_graph(Graph **graph, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == 0);
    mock_counts.graphs_begun++;
    return *graph = create(sizeof(Graph)), 0;
}
static Status destroy_graph(Graph *graph) {
    if (graph->instance) graph->instance->graph = NULL;
    count_nodes(graph->nodes, graph->count, -1), count_owners(graph->owned, -1);
    return destroy(graph);
}

static Status add_node(Node **node, Graph *graph, Node *const *after, size_t count, Work work, Function *function) {
    IN_CONTEXT;
    REQUIRE(graph->count < MOST_NODES && count <= 1 && !count == !after);
    REQUIRE(!count || (*after >= graph->nodes && *after < graph->nodes + graph->count));
    // It fails late, which leaves half a graph to clean up.
    if (ADD_NODE_RESULT && graph->count == 2) return ADD_NODE_RESULT;
    *node = &graph->nodes[graph->count++];
    **node = (Node){work, function, count ? *after - graph->nodes : -1};
    return count_nodes(*node, 1, 1), 0;
}
static Status add_launch(Node **node, Graph *graph, Node *const *after, size_t count, Launch launch) {
    Work work;
    int error = describe_launch(&work, launch);
    return error ? error : add_node(node, graph, after, count, work, launch.function);
}

static Graph *captured_graph;

static Status begin_capture(Stream *stream, CaptureMode mode) {
    IN_CONTEXT;
    // Whoever changed the thread's mode must have put it back.
    REQUIRE(capture_mode != RELAXED_MODE);
    NOT_IN_CAPTURE;
    captured_graph = create(sizeof(Graph));
    return captured_stream = resolve(stream), capture_start = captured_stream->queued, 0;
}
static Status capture_info(Stream *stream, CaptureStatus *status, CaptureId *id, Graph **graph, Node *const **last,
                           size_t *last_count) {
    *graph = resolve(stream) == captured_stream ? captured_graph : NULL;
    return *id = 1, *last = NULL, *last_count = 0, capture_status(stream, status);
}
// The work since then leaves the stream, and becomes a chain of nodes.
static Status end_capture(Stream *stream, Graph **made) {
    REQUIRE(stream == captured_stream && capture_mode != RELAXED_MODE);
    Graph *graph = *made = captured_graph;
    for (; capture_start + graph->count < stream->queued; graph->count++) {
        Work work = stream->work[(capture_start + graph->count) % MOST_QUEUED];
        graph->nodes[graph->count] = (Node){work, NULL, graph->count - 1};
    }
    return stream->queued = capture_start, captured_stream = NULL, 0;
}

static Status instantiate(Instance **instance, Graph *graph, unsigned long long flags) {
    IN_CONTEXT;
    REQUIRE(flags == 0 && !graph->instance);
    if (INSTANTIATE_RESULT) return INSTANTIATE_RESULT;
    Instance *made = create(sizeof(Instance) + graph->count * sizeof(Node));
    made->count = graph->count, made->graph = graph;
    memcpy(made->nodes, graph->nodes, graph->count * sizeof(Node));
    count_nodes(made->nodes, made->count, 1), count_owners(made->owned = graph->owned, 1);
    mock_counts.live_graphs++;
    return *instance = graph->instance = made, 0;
}
static Status destroy_instance(Instance *instance) {
    if (instance->graph) instance->graph->instance = NULL;
    count_nodes(instance->nodes, instance->count, -1), count_owners(instance->owned, -1);
    mock_counts.live_graphs--;
    return destroy(instance);
}

// Of the nodes that are ready, the one added last goes first, so a missing edge changes the result.
static Status launch_graph(Instance *instance, Stream *stream) {
    IN_CONTEXT;
    NOT_CAPTURED(stream);
    if (GRAPH_LAUNCH_RESULT) return GRAPH_LAUNCH_RESULT;
    char is_queued[MOST_NODES] = {0};
    for (int left = instance->count; left; left--) {
        int i = instance->count - 1;
        while (is_queued[i] || (instance->nodes[i].after >= 0 && !is_queued[instance->nodes[i].after])) i--;
        is_queued[i] = 1, enqueue(stream, instance->nodes[i].work);
    }
    instance->stream = resolve(stream), instance->end = instance->stream->queued;
    mock_counts.graph_launches++;
    return 0;
}
