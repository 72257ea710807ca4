#pragma once

#include <mutex>

#include "fuzz/campaign/campaign.h"

namespace stridefuzz {

// Which calls a backend or an exporter declines, by operator and dtypes. Each that is known spares
// a compile that would compare nothing.
class Declines {
 public:
  explicit Declines(Campaign& campaign) : campaign_(campaign) {}

  // These do nothing for any other pipeline.

  // If the verdict is a refusal: finds and counts the call that was declined, and returns the rest.
  std::optional<Program> look_past(Runner& runner, const Program& program, const Target& target,
                                   const Verdict& verdict);

  // The target has run the program.
  void accept(Runner& runner, const Program& program, const Target& target);

  // Adds and counts the calls that are known to be declined. Now and then one goes through, since
  // it may have been for an argument.
  void leave_out(Runner& runner, const Program& program, const Target& target,
                 Exclusions& exclusions);

 private:
  // By trying each call alone. Nothing if the target takes them all.
  std::optional<size_t> find(Runner& runner, const Program& program,
                             const std::vector<FactsByRole>& eager, const Target& target);

  Campaign& campaign_;
  std::mutex mutex_;
  std::set<std::string> accepted_;
  std::map<std::string, uint64_t> declined_;  // With how often each has been met since.
};

}  // namespace stridefuzz
