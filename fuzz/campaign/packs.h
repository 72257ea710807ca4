#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/schedule/schedule.h"

namespace stridefuzz {

// Short programs with the same options, which are compiled as one.
using Group = std::vector<Program>;

// The offers whose programs are to make up each group.
std::vector<Assignment> in_groups(const Assignment& assignment);

// Checks groups of programs in one pack, on many trials each.
class PackChecker {
 public:
  PackChecker(Campaign& campaign, Workers& workers, const Target& target)
      : campaign_(campaign), workers_(workers), target_(target) {}

  // A verdict for each program, in order. They have been counted, and their hits are still to be
  // submitted. A hit's program may be a trial, or a whole group.
  std::vector<Verdict> check(const std::vector<Group>& groups);

 private:
  struct Ran : PackMember, MemberReport {};

  std::vector<Ran> run(const std::vector<Program>& programs,
                       const std::vector<bool>& are_groups = {});
  // Nothing for each of the group's programs that has to be run again by itself.
  std::vector<std::optional<Verdict>> cleared_in(const Ran& ran, const Group& group,
                                                 bool counts_exemptions) const;
  Verdict verdict_on(const Program& program, const Report& report);
  Verdict verdict_on(const Ran& ran);
  void count_trials(const Ran& ran);

  Campaign& campaign_;
  Workers& workers_;
  const Target target_;
};

}  // namespace stridefuzz
