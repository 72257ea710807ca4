#include "fuzz/workers/worker.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <csignal>

#include "fuzz/os/errors.h"
#include "fuzz/os/machine.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
constexpr std::chrono::minutes kStartTimeout{5};  // PyTorch on a cold network file system.
constexpr int kImportTimeouts = 3;                // For each --import.
constexpr int kStartDeaths = 3;
// PyTorch keeps something of every compile. A new worker costs about a hundredth of a lifetime.
constexpr std::chrono::minutes kLifetime{10};

}  // namespace

Worker::Worker(Command command, Variables variables, Limits limits)
    : command_(std::move(command)),
      variables_(std::move(variables)),
      limits_(limits),
      process_(std::in_place, command_, variables_) {}

std::optional<Json> Worker::next_message() {
  const std::optional<std::string> line = process_->read_line(kPollInterval);
  if (!line || line->empty()) return std::nullopt;
  if (line->front() != kRecordSeparator) {
    last_words_ = *line;
    return std::nullopt;
  }
  // A worker that is killed in mid-sentence leaves half a message.
  Json message = Json::parse(line->begin() + 1, line->end(), nullptr, /*allow_exceptions=*/false);
  return message.is_object() ? std::optional(std::move(message)) : std::nullopt;
}

const Json& Worker::greeting() {
  // One that was up before may have been killed from outside, and gets a second start.
  bool may_restart = !greeting_.is_null();
  Clock::time_point deadline = Clock::now() + kStartTimeout;
  std::string importing;
  for (int deaths = 0; server_pid_ == 0;) {
    const std::optional<Json> message = next_message();
    if (message && message->contains("ready")) {
      greeting_ = message->at("ready");
      server_pid_ = message->at("pid");
    } else if (message && message->contains("importing")) {
      importing = message->at("importing");
      deadline =
          Clock::now() + (importing.empty() ? kStartTimeout : kImportTimeouts * limits_.timeout);
    } else if (!importing.empty() && message && message->contains("died")) {
      throw EnvironmentError(fmt::format("--import {}: it ends the worker: {}", importing,
                                         message->at("died").get<std::string>()));
    } else if (!importing.empty() && (process_->output_ended() || Clock::now() > deadline)) {
      throw EnvironmentError(
          fmt::format("--import {}: {}", importing,
                      process_->output_ended()
                          ? "it ends the worker: " + process_->finish()
                          : fmt::format("not loaded after {}; a longer --timeout gives it more",
                                        kImportTimeouts * limits_.timeout)));
    } else if (process_->output_ended() && std::exchange(may_restart, false)) {
      process_.emplace(command_, variables_);
    } else if (process_->output_ended() || Clock::now() > deadline ||
               (message && message->contains("died") && ++deaths > kStartDeaths)) {
      const std::string ending = process_->finish();
      throw EnvironmentError(fmt::format("{} cannot run a worker: {}", command_[0],
                                         last_words_.empty() ? ending : last_words_));
    }
  }
  return greeting_;
}

std::variant<Json, Death> Worker::ask(Json request,
                                      std::optional<std::chrono::milliseconds> timeout,
                                      const std::function<void(const Json&)>& hear) {
  const std::chrono::milliseconds limit = timeout.value_or(limits_.timeout);
  greeting();
  progress_ = nullptr;
  request["id"] = ++requests_;
  process_->write(dump(request) + "\n");
  Clock::time_point last_heard = Clock::now();
  Clock::time_point last_weighed = last_heard;
  while (true) {
    std::optional<Json> message = next_message();
    const Clock::time_point now = Clock::now();
    if (message) {
      last_heard = now;
      if (message->contains("progress")) progress_ = std::move(message->at("progress"));
      if (message->contains("part") && hear) hear(message->at("part"));
      if (message->contains("died")) return death(Death::How::crash, message->at("died"));
      if (message->value("id", int64_t{0}) == requests_) {
        // Our code may have failed because a wrong kernel has written over the worker's memory.
        const bool has_failed = message->contains("failure");
        if (has_failed || message->value("retire", false)) retire();
        if (has_failed) throw InternalError(message->at("failure"));
        return std::move(message->at("reply"));
      }
    } else if (process_->output_ended()) {
      return death(Death::How::crash, process_->finish());
    } else if (now - last_heard > limit) {
      return kill_server(Death::How::hang, fmt::format("no answer in {}", limit));
    }
    if (now - last_weighed > kPollInterval) {
      last_weighed = now;
      megabytes_ = resident_megabytes(server_pid_);
      if (megabytes_ > limits_.memory_mb) {
        return kill_server(Death::How::memory, fmt::format("over {} MB", limits_.memory_mb));
      }
    }
  }
}

Report Worker::run(Json request, std::optional<std::chrono::milliseconds> timeout) {
  const auto answer = ask(std::move(request), timeout);
  if (const auto* death = std::get_if<Death>(&answer)) return {.death = *death};
  return {std::get<Json>(answer).get<std::vector<Run>>()};
}

bool Worker::needs_recycling() const {
  return Clock::now() - born_ > (megabytes_ > limits_.memory_mb / 2 ? kLifetime / 10 : kLifetime);
}

void Worker::retire() {
  if (server_pid_ != 0) kill_server(Death::How::crash, "");
}

Death Worker::kill_server(Death::How how, std::string detail) {
  kill(server_pid_, SIGKILL);
  // Its parent, if it has one, says how far it had come.
  const Clock::time_point deadline = Clock::now() + limits_.timeout;
  while (!process_->output_ended() && Clock::now() < deadline) {
    if (const std::optional<Json> message = next_message(); message && message->contains("died")) {
      progress_ = message->at("progress");
      break;
    }
  }
  return death(how, std::move(detail));
}

Death Worker::death(Death::How how, std::string detail) {
  server_pid_ = 0;
  Death death{how, std::move(detail)};
  from_json(progress_, death);
  return death;
}

}  // namespace stridefuzz
