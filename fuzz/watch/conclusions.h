#pragma once

#include "fuzz/watch/live.h"

namespace stridefuzz {

// After a watched command: takes what was seen and saved of it to findings and counts.
class WatchConclusions {
 public:
  // `package_target` stands for a package that the command has built.
  WatchConclusions(Campaign& campaign, Workers& workers, Target package_target)
      : campaign_(campaign), workers_(workers), package_target_(package_target) {}

  // For calls that were checked as they ran. `capture` is the one that was saved to be minimised.
  void conclude(const LiveChecks::Function& function, const Capture* capture);
  // For calls that were only saved.
  void check(const Capture& capture);

 private:
  std::set<std::string> check_saved(const Capture& capture);
  bool explains(const std::string& id, const LocalMismatch& mismatch);

  Campaign& campaign_;
  Workers& workers_;
  const Target package_target_;
};

}  // namespace stridefuzz
