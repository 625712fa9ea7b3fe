#include "host/python_hooks.h"

#include <dlfcn.h>

#include <atomic>

#include "host/python_frames.h"

namespace warplens::host::python {
namespace {

struct Object;

// PyMethodDef, for a function that takes a tuple of arguments.
struct Method {
  const char* name;
  Object* (*function)(Object*, Object*);
  int flags = 1;
  const char* doc = nullptr;
};

// All of it is in the stable ABI.
struct Api {
#define FUNCTION(name, type)      \
  std::add_pointer_t<type> name = \
      reinterpret_cast<std::add_pointer_t<type>>(dlsym(RTLD_DEFAULT, #name))
  FUNCTION(Py_AddPendingCall, int(int (*)(void*), void*));
  FUNCTION(Py_BuildValue, Object*(const char*, ...));
  FUNCTION(Py_DecRef, void(Object*));
  FUNCTION(PyCFunction_NewEx, Object*(Method*, Object*, Object*));
  FUNCTION(PyErr_Clear, void());
  FUNCTION(PyImport_ImportModule, Object*(const char*));
  FUNCTION(PyObject_CallMethod, Object*(Object*, const char*, const char*, ...));
  FUNCTION(PyObject_GetAttrString, Object*(Object*, const char*));
  FUNCTION(PyTuple_GetItem, Object*(Object*, long));
  FUNCTION(PyUnicode_CompareWithASCIIString, int(Object*, const char*));
#undef FUNCTION
};

const Api& api() {
  static const Api bound;
  return bound;
}

Hooks installed;

Object* none() { return api().Py_BuildValue(""); }

Object* on_collection(Object*, Object* arguments) {
  Object* phase = api().PyTuple_GetItem(arguments, 0);
  if (!phase) return nullptr;
  installed.on_collection(api().PyUnicode_CompareWithASCIIString(phase, "start") == 0);
  return none();
}

Object* on_exit(Object*, Object*) { return stop_reading(), installed.on_exit(), none(); }

// Calls `owner.name(method)`.
void hand_over(Object* owner, const char* name, Method& method) {
  Object* function = owner ? api().PyCFunction_NewEx(&method, nullptr, nullptr) : nullptr;
  if (function) api().Py_DecRef(api().PyObject_CallMethod(owner, name, "O", function));
  api().Py_DecRef(function);
  api().Py_DecRef(owner);
  api().PyErr_Clear();
}

int install(void*) {
  static Method collection{"warplens_collection", on_collection}, exit{"warplens_exit", on_exit};
  hand_over(api().PyImport_ImportModule("atexit"), "register", exit);
  Object* gc = api().PyImport_ImportModule("gc");
  hand_over(gc ? api().PyObject_GetAttrString(gc, "callbacks") : nullptr, "append", collection);
  api().Py_DecRef(gc);
  installed.on_main_thread();
  return 0;
}

}  // namespace

void request_hooks(Hooks hooks) {
  static std::atomic<bool> requested;
  if (!present() || requested.exchange(true)) return;
  installed = hooks;
  api().Py_AddPendingCall(install, nullptr);
}

}  // namespace warplens::host::python
