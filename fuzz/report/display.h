#pragma once

#include <chrono>
#include <filesystem>
#include <mutex>

#include "fuzz/report/summary.h"

namespace stridefuzz {

// A campaign's running commentary, on standard error. A terminal gets one line that is redrawn,
// and a log gets a new line now and then.
class Progress {
 public:
  Progress();

  void show(const Summary& summary, std::chrono::seconds elapsed);
  void say(const std::string& line);
  void clear() const;

 private:
  const bool on_terminal_;
  std::mutex mutex_;
  std::chrono::seconds last_logged_{0};
  std::string last_shown_;
};

// The closing table, on standard output.
void print_findings(const Summary& summary, const std::filesystem::path& out, bool has_report,
                    const std::filesystem::path& within = {});

}  // namespace stridefuzz
