// Puts a library of this name among a launch's callers.
extern "C" int execute(int (*launch)()) { return launch() + 1; }
