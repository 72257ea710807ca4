#include "fuzz/stop.h"

#include <atomic>
#include <csignal>

namespace stridefuzz {
namespace {

std::atomic<bool> requested = false;

}  // namespace

void stop_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, SIGHUP stays ignored.
    if (std::signal(number, [](int) { request_stop(); }) == SIG_IGN && number == SIGHUP) {
      std::signal(number, SIG_IGN);
    }
  }
  // The write fails instead, and says why.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void request_stop() { requested = true; }

bool stop_requested() { return requested; }

}  // namespace stridefuzz
