// The socket to the `warplens run` process, which makes every decision that needs analysis.
// A question is a line of JSON, and so is its answer.
#pragma once

#include <string>

#include "io/answers.h"
#include "io/json.h"

namespace warplens::supervisor {

void connect(const char* socket_path);
// Throws when the supervisor is gone or stays silent.
std::string exchange(const Json& question);
template <class Answer>
Answer ask(const Json& question) {
  return parse_answer<Answer>(exchange(question));
}
// A question whose answer `collect` waits for, while others may be asked. One at a time.
void post(const Json& question);
bool has_begun_to_answer();
std::string collect();
// Needs no answer and never throws.
void tell(const Json& notice);
// Lets go of the socket. A forked child does, so that the supervisor sees the parent's end.
void abandon();

}  // namespace warplens::supervisor
