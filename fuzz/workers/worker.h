#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "fuzz/os/process.h"
#include "fuzz/workers/setup.h"
#include "protocol/messages.h"

namespace stridefuzz {

// A warm, expendable process that answers requests. docs/architecture.md has the protocol.
class Worker {
 public:
  // Starts the process, without waiting for it.
  Worker(Command command, Variables variables, Limits limits);

  // What the worker says of itself. Throws EnvironmentError if it does not start.
  const Json& greeting();
  // The reply, or how the worker died; the next request then gets a new one.
  // `timeout` stands in for the usual one. `hear` gets the parts that come before the reply.
  std::variant<Json, Death> ask(Json request, std::optional<std::chrono::milliseconds> timeout = {},
                                const std::function<void(const Json&)>& hear = {});
  // Answers a part, for which the worker waits.
  void tell(const Json& answer) { process_->write(dump(answer) + "\n"); }
  // Asks for a program to be run, and reads the reply as its runs.
  Report run(Json request, std::optional<std::chrono::milliseconds> timeout = {});
  // Has the next request answered by a new process.
  void retire();
  // It has been at work for so long, or has grown so much, that a new one should take over.
  bool needs_recycling() const;
  // The last progress message of the last request, or null.
  const Json& progress() const { return progress_; }

 private:
  std::optional<Json> next_message();
  Death kill_server(Death::How how, std::string detail);
  Death death(Death::How how, std::string detail);

  Command command_;
  Variables variables_;
  Limits limits_;
  std::optional<Process> process_;
  int server_pid_ = 0;  // The process that runs programs, once it has greeted us.
  Json greeting_;
  Json progress_;
  std::string last_words_;
  int64_t requests_ = 0;
  const Clock::time_point born_ = Clock::now();
  int64_t megabytes_ = 0;
};

}  // namespace stridefuzz
