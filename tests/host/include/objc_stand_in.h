// As much of an Objective-C runtime as clang's code for ObjFW's needs. Objects are C++ structures that
// count their references, so the address sanitizer sees one that is freed too early, or never.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "threads.h"

namespace stand_in {

struct Object {
  long references = 1;
  virtual ~Object() = default;
};

// A method is a function of its receiver, its selector and its arguments.
inline std::map<std::string, void*> methods;
inline std::vector<Object*> pool;

template <typename Function>
void offer(const char* selector, Function function) {
  methods[selector] = (void*)+function;
}

template <typename T>
T* retained(T* object) {
  if (object) ++object->references;
  return object;
}

inline void release(Object* object) {
  if (object && --object->references == 0) delete object;
}

template <typename T>
T* autoreleased(T* object) {
  if (object) pool.push_back(object);
  return object;
}

}  // namespace stand_in

extern "C" {

using stand_in::Object;

void __objc_exec_class(void*) {}

void* objc_msg_lookup(Object* receiver, const char* const* selector) {
  if (!receiver) return (void*)+[]() -> void* { return nullptr; };
  if (receiver->references < 1 || !stand_in::methods.count(*selector)) sim::fail(*selector);
  return stand_in::methods[*selector];
}

Object* objc_retain(Object* object) { return stand_in::retained(object); }
void objc_release(Object* object) { stand_in::release(object); }
Object* objc_autorelease(Object* object) { return stand_in::autoreleased(object); }
Object* objc_autoreleaseReturnValue(Object* object) { return objc_autorelease(object); }
Object* objc_retainAutoreleasedReturnValue(Object* object) { return objc_retain(object); }
Object* objc_retainAutorelease(Object* object) { return objc_autorelease(objc_retain(object)); }
Object* objc_retainAutoreleaseReturnValue(Object* object) { return objc_retainAutorelease(object); }
void* objc_autoreleasePoolPush() { return (void*)(stand_in::pool.size() + 1); }

void objc_autoreleasePoolPop(void* mark) {
  for (; stand_in::pool.size() >= size_t(mark); stand_in::pool.pop_back()) {
    objc_release(stand_in::pool.back());
  }
}

void objc_storeStrong(Object** place, Object* object) {
  Object* const old = *place;
  *place = objc_retain(object);
  objc_release(old);
}

#define STAND_IN_CLASS(name) \
  Object _OBJC_CLASS_##name; \
  long __objc_class_name_##name;
STAND_IN_CLASS(NSString) STAND_IN_CLASS(NSDictionary) STAND_IN_CLASS(NSError)
STAND_IN_CLASS(MTLCompileOptions)
}
