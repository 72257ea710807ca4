#include "fuzz/os/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <boost/version.hpp>
#include <csignal>
#include <cstring>
#include <mutex>

#if BOOST_VERSION >= 108800
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/env.hpp>
#include <boost/process/v1/environment.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/io.hpp>
#include <boost/process/v1/search_path.hpp>
namespace bp = boost::process::v1;
#else
#include <boost/process.hpp>
#include <boost/process/extend.hpp>
namespace bp = boost::process;
#endif

#include "fuzz/os/errors.h"

namespace stridefuzz {
namespace {

// Boost's own pipes would be inherited by other jobs' children, and so would never close.
bp::pipe private_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw EnvironmentError(std::strerror(errno));
  return bp::pipe(ends[0], ends[1]);
}

std::string executable_for(const std::string& name) {
  return name.find('/') == std::string::npos ? bp::search_path(name).string() : name;
}

std::string words_for(int status) {
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : fmt::format("exit code {}", WEXITSTATUS(status));
}

std::atomic<bool> requested = false;

}  // namespace

struct Process::State {
  bp::pipe input = private_pipe();
  bp::pipe output = private_pipe();
  pid_t pid = 0;
  std::string unread;
  size_t searched = 0;  // So much of `unread` has no line end.
  bool output_ended = false;
  std::optional<std::string> ending;
};

Process::Process(const Command& command, const Variables& variables)
    : state_(std::make_unique<State>()) {
  // Boost reports a failed exec through a pipe that a concurrent fork would hold open.
  static std::mutex spawning;
  const std::lock_guard lock(spawning);
  // Orphaned grandchildren come back to us, to be reaped and to have their CPU time counted.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const std::string& name = command[0];
  bp::environment environment = boost::this_process::environment();
  for (const char* threads : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
    environment[threads] = "1";
  }
  for (const auto& [variable, value] : variables) environment[variable] = value;
  const auto detach = [](auto& /*executor*/) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
  };
  std::error_code error;
  bp::child child(bp::exe = executable_for(name),
                  bp::args = Command(command.begin() + 1, command.end()),
                  (bp::std_in < state_->input), ((bp::std_out & bp::std_err) > state_->output),
                  environment, bp::extend::on_exec_setup(detach), error);
  if (error) throw EnvironmentError(fmt::format("cannot run {}: {}", name, error.message()));
  state_->pid = child.id();
  child.detach();
}

Process::~Process() { finish(); }

void Process::write(const std::string& text) {
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = ::write(state_->input.native_sink(), rest.data(), rest.size());
    if (written < 0) return;
    rest.remove_prefix(written);
  }
}

std::optional<std::string> Process::read_line(std::chrono::milliseconds timeout) {
  State& state = *state_;
  while (true) {
    if (stop_requested()) throw Stopped();
    if (const size_t end = state.unread.find('\n', state.searched); end != std::string::npos) {
      std::string line = state.unread.substr(0, end);
      state.unread.erase(0, end + 1);
      state.searched = 0;
      return line;
    }
    state.searched = state.unread.size();
    pollfd source{state.output.native_source(), POLLIN, 0};
    if (state.output_ended || poll(&source, 1, static_cast<int>(timeout.count())) <= 0) return {};
    std::array<char, 16384> chunk;
    const ssize_t count = read(source.fd, chunk.data(), chunk.size());
    state.output_ended = count <= 0;
    state.unread +=
        state.output_ended ? std::string_view("\n") : std::string_view(chunk.data(), count);
  }
}

bool Process::output_ended() const { return state_->output_ended && state_->unread.empty(); }

std::string Process::finish() {
  if (!state_->ending) {
    kill(-state_->pid, SIGKILL);
    int status = 0;
    waitpid(state_->pid, &status, 0);
    while (waitpid(-state_->pid, nullptr, 0) > 0) {
    }
    state_->ending = words_for(status);
  }
  return *state_->ending;
}

Transcript run_to_end(const Command& command, std::chrono::milliseconds time,
                      const Variables& variables) {
  const Clock::time_point deadline = Clock::now() + time;
  Process process(command, variables);
  Transcript transcript;
  while (!process.output_ended() && Clock::now() < deadline) {
    const std::string line = process.read_line(std::chrono::milliseconds(100)).value_or("");
    if (!line.empty()) transcript.lines.push_back(line);
  }
  transcript.ending = process.finish();
  return transcript;
}

Ending run_in_foreground(const Command& command, const Variables& variables) {
  const std::string& name = command[0];
  const std::string exe = executable_for(name);
  if (exe.empty()) throw UsageError(fmt::format("cannot run {}: it is not on the PATH", name));
  sigset_t awaited;
  sigset_t usual;
  sigemptyset(&awaited);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) sigaddset(&awaited, number);
  pthread_sigmask(SIG_BLOCK, &awaited, &usual);
  bp::environment environment = boost::this_process::environment();
  for (const auto& [variable, value] : variables) environment[variable] = value;
  const auto restore_signals = [&](auto& /*executor*/) {
    for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  };
  std::error_code error;
  bp::child child(bp::exe = exe, bp::args = Command(command.begin() + 1, command.end()),
                  environment, bp::extend::on_exec_setup(restore_signals), error);
  const pid_t pid = child.id();
  child.detach();
  int status = 0;
  for (siginfo_t sent{}; !error && waitpid(pid, &status, WNOHANG) == 0;) {
    const int number = sigwaitinfo(&awaited, &sent);
    // A terminal sends its signals to both of us.
    if (number > 0 && number != SIGCHLD && sent.si_code != SI_KERNEL) kill(pid, number);
  }
  // One that came as the command ended was meant for it.
  for (const timespec no_time{}; sigtimedwait(&awaited, nullptr, &no_time) > 0;) {
  }
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  if (error) throw UsageError(fmt::format("cannot run {}: {}", name, error.message()));
  constexpr int kSignalled = 128;
  return {WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status),
          words_for(status)};
}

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
