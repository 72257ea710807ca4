#pragma once

#include <functional>

#include "oracle/compare/observation.h"

// A pack is many programs, each compiled by itself, whose kernels are built as one file.
namespace stridefuzz {

struct PackMember {
  Program program;
  std::vector<Program> trials;  // See generators/trials.h.
};

// From one report of a member: the places at which its later trials need not be reported.
using SettledSites = std::function<std::set<Site>(size_t member, const Report& report)>;

struct MemberReport {
  Report report;
  uint64_t trials_run = 0;            // Those on which both sides ran.
  uint64_t trials_recompiling = 0;    // Those that broke a guard, and were not run.
  std::map<size_t, Report> doubtful;  // By trial: each that the oracle has to see.
  std::set<std::string> functions;    // Of the compiler, in which it ran something new.
};

}  // namespace stridefuzz
