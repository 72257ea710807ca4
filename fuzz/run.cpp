#include <fmt/format.h>

#include <atomic>

#include "fuzz/campaign.h"
#include "fuzz/commands.h"
#include "fuzz/errors.h"
#include "fuzz/files.h"
#include "fuzz/guide.h"
#include "fuzz/schedule.h"
#include "oracle/batch.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// A native check is so quick that waking the engine for each one would be a large part of it.
constexpr uint64_t kNativeBatch = 32;

class Fuzzer {
 public:
  explicit Fuzzer(const RunSettings& settings)
      : settings_(settings),
        is_native_only_(settings.setup.has_native() && settings.setup.targets.size() == 1),
        campaign_(settings),
        guide_(settings.seed, settings.guided),
        schedule_(settings.setup.targets, settings.guided,
                  [this](const Target& target, const Program& program) {
                    return campaign_.ledger().has_ingredients_of_a_finding(target, program);
                  }) {}

  int run() {
    return campaign_.run([this](Workers& workers) {
      Policy policy = settings_.policy;
      policy.missing_ops = workers.lacks().ops;
      const bool is_blind = is_native_only_ || !settings_.byte_files.empty();
      policy.native_only = is_blind;
      // However short the time, something is checked.
      while ((is_blind ? check_next_batch(workers, policy) : check_next(workers, policy)) &&
             !campaign_.is_over()) {
      }
      check_all(workers, schedule_.flush());
    });
  }

 private:
  uint64_t limit() const { return settings_.programs.value_or(UINT64_MAX); }

  // These return false when there are no more programs.
  bool check_next(Workers& workers, const Policy& policy) {
    const auto next = guide_.next(workers.engine(), policy, limit());
    try {
      if (next) check(workers, next->second, next->first);
    } catch (const WorkerFault& fault) {
      // One program that we cannot observe is no reason to lose a night.
      campaign_.progress().say(fmt::format("internal error, please report it: {}", fault.what()));
      campaign_.ledger().set_aside({.cause = {.kind = Kind::error, .context = "stridefuzz"},
                                    .program = *next->second.program},
                                   fault.what());
    }
    return next.has_value();
  }

  bool check_next_batch(Workers& workers, const Policy& policy) {
    uint64_t index = next_index_.fetch_add(kNativeBatch);
    if (index >= limit()) return false;
    Order order{.policy = policy,
                .seed = settings_.seed,
                .first = index,
                .count = std::min(kNativeBatch, limit() - index),
                .screens = is_native_only_};
    for (uint64_t i = 0; i < order.count && !settings_.byte_files.empty(); ++i) {
      order.bytes.push_back(settings_.byte_files.at(index + i));
    }
    for (const Generated& generated : workers.engine().generate(order)) {
      check(workers, generated, index++);
    }
    return true;
  }

  void check(Workers& workers, const Generated& generated, uint64_t index) {
    if (!generated.program) return campaign_.count(std::nullopt, false);
    const Program& program = *generated.program;
    if (settings_.keep_programs) {
      write_file(settings_.out / "programs" / fmt::format("{:06}{}", index, kProgramExtension),
                 to_text(program));
    }
    if (generated.native_status) {
      campaign_.tally(*generated.native_status, Target::of("native"));
      return campaign_.count(program, is_valid({*generated.native_status}));
    }
    const Clock::time_point start = Clock::now();
    std::vector<Specimen> specimens;
    const bool valid = judge_at_once(workers, program, specimens);
    campaign_.count(program, valid);
    campaign_.ledger().update([&](Summary& summary) {
      if (valid) checked_.add(generated.features);
      summary.cells = checked_.distinct(Feature::Kind::cell);
      summary.pairs = checked_.distinct(Feature::Kind::pair);
    });
    campaign_.pursue(workers, specimens);
    if (!schedule_.immediate().empty()) charge(schedule_.immediate()[0], start);
    if (!valid) return;
    std::vector<Hit> hits;
    hits.reserve(specimens.size());
    for (const Specimen& specimen : specimens) hits.push_back(specimen.hit);
    check_all(workers, schedule_.offer(program, generated.features, hits));
  }

  // Returns whether the program is valid. If no target gets it at once, eager alone says so.
  bool judge_at_once(Workers& workers, const Program& program, std::vector<Specimen>& specimens) {
    bool is_judged = false;
    for (const Target& target : schedule_.immediate()) {
      const Program fitted = fitted_to(target, program);
      const Verdict verdict = campaign_.judge(workers, fitted, target);
      if (verdict.status == Verdict::Status::skipped) continue;
      if (!is_valid(verdict)) return false;
      is_judged = true;
      add_specimens(specimens, fitted, verdict);
      const bool eager_died = !verdict.hits.empty() && verdict.hits[0].target.is("eager");
      if (eager_died || campaign_.is_over()) break;
    }
    if (is_judged) return true;
    const Verdict verdict = judge(workers, program, Target::of("eager"));
    add_specimens(specimens, program, verdict);
    return is_valid(verdict);
  }

  void check_all(Workers& workers, const std::vector<Assignment>& assignments) {
    for (const auto& [target, programs] : assignments) {
      if (campaign_.is_over() && has_checked_.load()) return;
      const Clock::time_point start = Clock::now();
      const std::vector<bool> cleared = clear_together(workers, programs, target);
      for (size_t i = 0; i < programs.size(); ++i) {
        if (cleared[i]) {
          campaign_.tally(Verdict::Status::compared, target);
        } else if (!campaign_.is_over() || !has_checked_.load()) {
          std::vector<Specimen> specimens;
          add_specimens(specimens, programs[i], campaign_.judge(workers, programs[i], target));
          campaign_.pursue(workers, specimens);
        }
        has_checked_ = true;
      }
      charge(target, start);
    }
  }

  // Without a time limit, what each target gets depends on the seed alone.
  void charge(const Target& target, Clock::time_point start) {
    if (settings_.time) {
      schedule_.charge(target, std::chrono::duration<double>(Clock::now() - start).count());
    }
  }

  const RunSettings& settings_;
  const bool is_native_only_;
  Campaign campaign_;
  Guide guide_;
  Schedule schedule_;
  Coverage checked_;  // Under the ledger's lock.
  std::atomic<uint64_t> next_index_ = 0;
  std::atomic<bool> has_checked_ = !schedule_.immediate().empty();
};

}  // namespace

int run(const RunSettings& settings) { return Fuzzer(settings).run(); }

}  // namespace stridefuzz
