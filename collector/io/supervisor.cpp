#include "io/supervisor.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "base/support.h"
#include "cuda/api.h"
#include "io/descriptor.h"
#include "io/spool.h"

namespace warplens::supervisor {
namespace {

// Long enough to pack thousands of metrics into passes.
constexpr timeval kAnswerTimeout{300, 0};

struct Channel : std::mutex {
  bool owes_answer = false;
  std::string posted_answer;
};

Descriptor connection;

bool send_line(const std::string& line) {
  int descriptor = connection.number();
  for (size_t sent = 0; sent < line.size();) {
    ssize_t count = send(descriptor, line.data() + sent, line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) sent += count;
  }
  return true;
}

bool receive_line(std::string& received) {
  int descriptor = connection.number();
  while (received.empty() || received.back() != '\n') {
    char chunk[4096];
    ssize_t count = recv(descriptor, chunk, sizeof chunk, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) received.append(chunk, count);
  }
  return true;
}

// Answers come in the order of their questions.
bool receive_posted(Channel& channel) {
  return !std::exchange(channel.owes_answer, false) || receive_line(channel.posted_answer);
}

template <class Step>
void talk(Step step) {
  Channel& channel = forever<Channel>();
  std::unique_lock<std::mutex> lock(channel);
  if (receive_posted(channel) && step(channel)) return;
  // A late answer must not be taken for the next question's.
  shutdown(connection.number(), SHUT_RDWR);
  lock.unlock();
  spool::event(Json("supervisor_lost"));
  throw Failure("warplens", "no answer from the profiling process");
}

}  // namespace

void connect(const char* socket_path) {
  forever<Channel>().owes_answer = false;
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::strncpy(address.sun_path, socket_path, sizeof address.sun_path - 1);
  int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  connection.adopt(descriptor);
  if (::connect(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    throw Failure("connect", std::strerror(errno));
  }
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &kAnswerTimeout, sizeof kAnswerTimeout);
}

std::string exchange(const Json& question) {
  std::string answer;
  talk([&](Channel&) { return send_line(question.line()) && receive_line(answer); });
  return answer;
}

void post(const Json& question) {
  talk([&](Channel& channel) {
    channel.posted_answer.clear();
    return channel.owes_answer = send_line(question.line());
  });
}

bool has_begun_to_answer() {
  Channel& channel = forever<Channel>();
  std::unique_lock<std::mutex> lock(channel, std::try_to_lock);
  pollfd readable{connection.number(), POLLIN, 0};
  return lock && (!channel.owes_answer || poll(&readable, 1, 0) > 0);
}

std::string collect() {
  std::string answer;
  talk([&](Channel& channel) {
    answer = std::move(channel.posted_answer);
    return !answer.empty() && answer.back() == '\n';
  });
  return answer;
}

void tell(const Json& notice) {
  std::lock_guard<std::mutex> lock(forever<Channel>());
  send_line(notice.line());
}

void abandon() { connection.close(); }

}  // namespace warplens::supervisor
