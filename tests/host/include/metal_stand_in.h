// Stands in for Metal, on the CPU. Work is put off until something waits for its command buffer, so that
// a missing wait gives wrong values. What Metal's validation layer would stop fails here too.
#pragma once

#include <deque>
#include <fstream>
#include <functional>
#include <sstream>

#include "Metal/Metal.h"
#include "objc_stand_in.h"
#include "serve.h"

namespace stand_in {

inline void require(bool holds, const char* otherwise) {
  if (!holds) sim::fail(otherwise);
}

// Each runs one thread, on sim::arguments.
inline std::map<std::string, void (*)()> kernels;

// A string, a dictionary of one, an error, a library's source, or a function's name.
struct Text : Object {
  std::string words;
  explicit Text(std::string words) : words(words) {}
};

struct Options : Object {
  bool is_fast = true;
};

struct Buffer : Object {
  char* bytes;
  size_t length;
  bool is_private;

  Buffer(size_t length, bool is_private) : length(length), is_private(is_private) {
    require(length > 0 && posix_memalign((void**)&bytes, 256, length) == 0, "no such buffer");
    memset(bytes, is_private ? 0xff : 0, length);
  }

  ~Buffer() override { free(bytes); }
};

struct Commands : Object {
  std::vector<std::function<void()>> work;
  std::vector<Object*> kept;
  bool is_encoding = false, is_committed = false;

  ~Commands() override {
    for (Object* each : kept) release(each);
  }
};

struct Encoder : Object {
  Commands* commands;
  void (*function)() = nullptr;
  std::map<size_t, void*> slots;
  size_t shared_bytes = 0;

  explicit Encoder(Commands* commands) : commands(commands) {
    require(!commands->is_encoding && !commands->is_committed, "it takes no encoder now");
    commands->is_encoding = true;
  }

  ~Encoder() override { require(!commands, "an encoder was not ended"); }

  char* keep(Buffer* buffer, size_t offset, size_t bytes) {
    require(commands && buffer && offset + bytes <= buffer->length, "that is outside a buffer");
    commands->kept.push_back(retained(buffer));
    return buffer->bytes + offset;
  }
};

inline Object gpu, queue;
inline Text description_key("NSLocalizedDescription");
inline std::deque<Commands*> committed;

inline void offer_foundation() {
  offer("new", [](Object*, void*) { return new Options; });
  offer("stringWithUTF8String:",
        [](Object*, void*, const char* words) { return autoreleased(new Text(words)); });
  offer("stringWithContentsOfFile:encoding:error:", [](Object*, void*, Text* path, long, Text** error) {
    std::stringstream words;
    if (words << std::ifstream(path->words).rdbuf()) return autoreleased(new Text(words.str()));
    *error = autoreleased(new Text("cannot read " + path->words));
    return (Text*)nullptr;
  });
  offer("UTF8String", [](Text* self, void*) { return self->words.c_str(); });
  offer("dictionaryWithObject:forKey:", [](Object*, void*, Text* value, Text* key) {
    require(value && key == &description_key, "a dictionary lacks its description");
    return autoreleased(new Text(value->words));
  });
  offer("errorWithDomain:code:userInfo:",
        [](Object*, void*, Text*, long, Text* info) { return autoreleased(new Text(info->words)); });
  offer("localizedDescription", [](Text* self, void*) { return self; });
}

inline void offer_device() {
  offer("supportsFamily:", [](Object*, void*, MTLGPUFamily) -> BOOL { return 1; });
  offer("device", [](Text*, void*) { return &gpu; });
  offer("newCommandQueue", [](Object*, void*) { return retained(&queue); });
  offer("newBufferWithLength:options:", [](Object*, void*, size_t length, MTLResourceOptions options) {
    return new Buffer(length, options == MTLResourceStorageModePrivate);
  });
  offer("length", [](Buffer* self, void*) { return self->length; });
  offer("contents", [](Buffer* self, void*) { return self->is_private ? nullptr : self->bytes; });
  offer("setFastMathEnabled:", [](Options* self, void*, BOOL is_on) { self->is_fast = is_on; });
  offer("newLibraryWithSource:options:error:", [](Object*, void*, Text* source, Options* options, void*) {
    require(options && !options->is_fast, "fast math is on");
    return new Text(source->words);
  });
  offer("newFunctionWithName:", [](Text* self, void*, Text* name) {
    const bool has_it = self->words.find("kernel void " + name->words + "(") != std::string::npos;
    return has_it ? new Text(name->words) : nullptr;
  });
  offer("newComputePipelineStateWithFunction:error:",
        [](Object*, void*, Text* function, void*) { return new Text(function->words); });
  offer("threadExecutionWidth", [](Text*, void*) { return size_t(32); });
  offer("maxTotalThreadsPerThreadgroup", [](Text*, void*) { return size_t(1024); });
}

inline void offer_commands() {
  offer("commandBuffer", [](Object*, void*) { return autoreleased(new Commands); });
  offer("commandQueue", [](Commands*, void*) { return &queue; });
  offer("error", [](Commands*, void*) { return (Text*)nullptr; });
  for (const char* kind : {"computeCommandEncoder", "blitCommandEncoder"}) {
    offer(kind, [](Commands* self, void*) { return autoreleased(new Encoder(self)); });
  }
  offer("commit", [](Commands* self, void*) {
    require(!self->is_encoding && !self->is_committed, "it cannot be committed now");
    self->is_committed = true;
    committed.push_back(retained(self));
  });
  offer("waitUntilCompleted", [](Commands* self, void*) {
    require(self->is_committed, "it would never complete");
    for (; !committed.empty(); committed.pop_front()) {
      for (const auto& work : committed.front()->work) work();
      release(committed.front());
    }
  });
}

inline void offer_encoders() {
  offer("endEncoding", [](Encoder* self, void*) {
    require(self->commands, "it has ended already");
    self->commands->is_encoding = false;
    self->commands = nullptr;
  });
  offer("setComputePipelineState:",
        [](Encoder* self, void*, Text* state) { self->function = kernels.at(state->words); });
  offer("setBuffer:offset:atIndex:", [](Encoder* self, void*, Buffer* buffer, size_t offset, size_t slot) {
    require(slot < 31, "there is no such slot");
    self->slots[slot] = self->keep(buffer, offset, 1);
  });
  offer("setBytes:length:atIndex:", [](Encoder* self, void*, const void* bytes, size_t length, size_t slot) {
    require(slot < 31 && length <= 4096, "those are too many bytes");
    self->slots[slot] = memcpy(self->keep(autoreleased(new Buffer(length, false)), 0, length), bytes, length);
  });
  offer("setThreadgroupMemoryLength:atIndex:", [](Encoder* self, void*, size_t length, size_t slot) {
    require(slot == 0 && length % 16 == 0 && length <= 32768, "no such threadgroup memory");
    self->shared_bytes = length;
  });
  offer("dispatchThreadgroups:threadsPerThreadgroup:", [](Encoder* self, void*, MTLSize grid, MTLSize size) {
    require(self->commands && grid.width > 0, "that is no dispatch");
    self->commands->work.push_back([=, function = self->function, slots = self->slots, bytes = self->shared_bytes] {
      for (const auto& [slot, address] : slots) sim::arguments[slot].address = address;
      sim::launch(grid.width, size.width, bytes, function);
    });
  });
  offer("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",
        [](Encoder* self, void*, Buffer* from, size_t start, Buffer* to, size_t offset, size_t size) {
    require((start | offset | size) % 4 == 0, "macOS blits whole words");
    char *const source = self->keep(from, start, size), *const target = self->keep(to, offset, size);
    self->commands->work.push_back([=] { memcpy(target, source, size); });
  });
}

}  // namespace stand_in

extern "C" {

extern stand_in::Text* const NSLocalizedDescriptionKey = &stand_in::description_key;

Object* MTLCreateSystemDefaultDevice() {
  stand_in::offer_foundation();
  stand_in::offer_device();
  stand_in::offer_commands();
  stand_in::offer_encoders();
  return stand_in::retained(&stand_in::gpu);
}
}
