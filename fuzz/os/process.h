#pragma once

#include <chrono>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace stridefuzz {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}
using Command = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

// A child in a process group of its own, all of which ends with this object. Its standard output
// and standard error arrive as one stream of lines. It gets SIGTERM if the thread that made it
// dies.
class Process {
 public:
  // Throws EnvironmentError if the program cannot be started.
  explicit Process(const Command& command, const Variables& variables = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // A child that has died takes no input; that shows when reading.
  void write(const std::string& text);
  // Returns nothing if no line came within `timeout`, or none ever will. Throws Stopped.
  std::optional<std::string> read_line(std::chrono::milliseconds timeout);
  bool output_ended() const;
  // Ends whatever is left, and says how the child ended: "exit code 1" or "Segmentation bug".
  std::string finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct Transcript {
  std::vector<std::string> lines;  // Without the empty ones.
  std::string ending;              // As from Process::finish().
};

// Kills the child once the time is up.
Transcript run_to_end(const Command& command, std::chrono::milliseconds time,
                      const Variables& variables = {});

struct Ending {
  int status = 0;     // As a shell gives it.
  std::string words;  // As from Process::finish().
};

// A user's command, which has our terminal and streams. It gets the signals that ask us to stop,
// and we go on. Throws UsageError if it cannot be started.
Ending run_in_foreground(const Command& command, const Variables& variables);

// Thrown out of any wait for a process once a stop has been asked for.
class Stopped : public std::exception {};

// Makes SIGINT, SIGTERM and SIGHUP ask for a stop.
void stop_on_signals();
void request_stop();
bool stop_requested();

}  // namespace stridefuzz
