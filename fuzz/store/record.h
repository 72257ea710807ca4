#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oracle/witness/finding.h"

namespace stridefuzz {

// A finding's files, by their names in findings/ID.
using Files = std::map<std::string, std::string>;

struct NamedLayout {
  std::string name;
  Geometry geometry;
};

// A confirmed finding in plain words and numbers. docs/findings.md describes the fields.
struct Description {
  std::string title;
  std::string pipeline;
  bool dynamic = false;
  std::string phase;
  std::string kind;
  std::string op;
  uint64_t calls = 0;
  std::string expected;
  std::string actual;
  // Paths from the campaign's folder. All but the first may be empty.
  std::string repro;
  std::string program;
  std::string witness;
  std::string issue;
  bool caveat = false;
  Severity severity = Severity::metadata;
  std::string stage;
  std::optional<Place> rule;
  std::optional<Place> raised_at;
  std::string condition;
  std::string first_backend;
  std::optional<FailureRate> flaky;
  Labour minimising;
  std::string device;
  std::vector<NamedLayout> inputs;
  std::vector<NamedLayout> results;  // Eager's and the pipeline's, where layouts are what differs.

  // Nothing if another build has stored it, and this one lacks the pipeline.
  std::optional<Target> target() const {
    const Pipeline* known = pipeline_named(pipeline);
    return known != nullptr ? std::optional(Target{known, dynamic}) : std::nullopt;
  }
};

// Without its paths.
Description describe(const Finding& finding, const std::string& device);

// In the order in which findings are listed.
enum class Standing : uint8_t { is_new, regressed, known, fixed };

std::string_view name_of(Standing standing);

// What a folder remembers of one cause. A round is a run, with those before it that were killed, or
// a merge.
struct Record {
  std::string id;
  Description what;
  Standing change = Standing::is_new;  // The last one, which is never `known`.
  int64_t changed_in = 0;              // Its round,
  std::string changed_on;              // and its PyTorch.
  int64_t tested_in = 0;               // The last round in which it failed or passed,
  std::string failed_on;               // and the last PyTorch in which it failed.
  std::string remark;                  // Why the last retest could not tell.
  double found_at = 0;                 // Unix time.
  double first_seen_s = 0;
  uint64_t hits = 0;
  std::vector<std::string> patterns;
  bool is_accepted = false;  // It is in the --known file, which gives the next two.
  std::string link;
  std::string note;

  bool is_open() const { return change != Standing::fixed; }
  Standing standing_in(int64_t round) const;
  bool is_news_in(int64_t round) const { return standing_in(round) < Standing::known; }

  void fails(int64_t round, const std::string& torch);
  void passes(int64_t round, const std::string& torch);
};

// New ones first, then by severity.
void sort_for_reading(std::vector<Record>& records, int64_t round);

}  // namespace stridefuzz
