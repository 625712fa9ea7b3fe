// The two things that the collector asks of the interpreter: word of collections, and of its end.
#pragma once

namespace warplens::host::python {

struct Hooks {
  void (*on_main_thread)();
  void (*on_collection)(bool starts);
  void (*on_exit)();
};

// Needs no GIL and does not wait: the main thread installs them when it next runs Python.
void request_hooks(Hooks hooks);

}  // namespace warplens::host::python
