// The collector's start and end in a process.
#pragma once

namespace warplens::lifetime {

// False if the collector is in use. Otherwise `detach` must follow, even if the start failed.
bool attach(const char* socket_path, const char* spool_path);
// At the first driver call, which as a rule makes a context and takes about as long. Any earlier,
// it would hold up a framework that is still loading its own libraries.
void load_counter_libraries_meanwhile();
// Python takes half a second to shut down, in which the supervisor can make the profile. It makes
// another if more work follows.
void foresee_end();
// Writes the last records.
void finish();
// Also leaves CUPTI, so that another recording can begin.
void detach();

// Makes the collector finish before the exit handlers that are registered so far.
void run_first_at_exit();
// Once, at the first driver call after start-up.
void describe_devices();
// Returns once the current context's device is being sampled, or cannot be.
void wait_for_sampler();

}  // namespace warplens::lifetime
