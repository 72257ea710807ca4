#include <fmt/format.h>

#include <atomic>

#include "fuzz/campaign/aims.h"
#include "fuzz/campaign/declines.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/search/draw_options.h"
#include "fuzz/search/schedule.h"
#include "oracle/blame/judge.h"
#include "program/digest.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// A native check is so quick that waking the engine for each one would be a large part of it.
constexpr uint64_t kNativeBatch = 32;
// With a job that is slow to generate. A timed run cares more for its time than for its order.
constexpr std::chrono::milliseconds kPatienceInTimedRun{2000};

class Fuzzer {
 public:
  explicit Fuzzer(const RunSettings& settings)
      : settings_(settings),
        is_native_only_(settings.setup.has_native() && settings.setup.targets.size() == 1),
        campaign_(settings, [this](const Record& record) { reward_for(record); }),
        first_(settings.byte_files.empty()
                   ? campaign_.ledger().inherited().programs_from(settings.seed)
                   : 0),
        guide_(settings.seed, settings.guided, first_,
               settings.time ? kPatienceInTimedRun : settings.setup.limits.timeout),
        schedule_(settings.setup.targets, settings.guided, settings.time.has_value()),
        aims_(settings, campaign_, guide_) {}

  int run() {
    const Contents& inherited = campaign_.ledger().inherited();
    guide_.inherit(features_from(inherited.features), inherited.corpus);
    return campaign_.run([this](Workers& workers) {
      note_code(workers);
      std::call_once(has_aims_, [&] {
        aims_.take(workers);
        if (settings_.first_program) check_first(workers, *settings_.first_program);
      });
      std::optional<Policy> policy = aims_.policy_for(workers);
      if (!policy) return;
      const bool is_blind = is_native_only_ || !settings_.byte_files.empty();
      policy->native_only = is_blind;
      // However short the time, something is checked.
      while ((is_blind ? check_next_batch(workers, *policy) : check_next(workers, *policy)) &&
             !campaign_.is_over()) {
      }
      check_all(workers, schedule_.flush());
    });
  }

 private:
  uint64_t limit() const {
    return first_ + std::min(settings_.programs.value_or(UINT64_MAX), UINT64_MAX - first_);
  }

  // In every pipeline, whatever its turn.
  void check_first(Workers& workers, const Program& program) {
    campaign_.count(program);
    bool is_compared = false;
    for (const Target& target : settings_.setup.targets) {
      if (!takes_constructs_of(program, target)) continue;
      const Verdict verdict = campaign_.judge(workers, program, target);
      is_compared = is_compared || verdict.is_compared();
      campaign_.triage(workers, verdict);
    }
    if (is_compared) return campaign_.count_valid(program);
    campaign_.ledger().update([](Summary& summary) {
      summary.inconclusive.emplace_back("the finding's own program was not compared");
    });
  }

  // How much new code of the compiler the job has reached since it was last asked.
  size_t note_code(Workers& workers) {
    const bool is_of_use = settings_.reports_coverage || (settings_.time && !is_native_only_);
    return is_of_use ? campaign_.code().add(workers.python().code_reached()) : 0;
  }

  // A screen finds nothing in its own name.
  void reward_for(const Record& record) {
    for (const Target& target : settings_.setup.targets) {
      const Pipeline& pipeline = *target.pipeline;
      const bool screens_for_it =
          pipeline.only_screens && record.what.pass && pipeline.stands_for == record.what.pipeline;
      if ((pipeline.name == record.what.pipeline || screens_for_it) &&
          target.dynamic == record.what.dynamic)
        schedule_.reward(target, gain_from(record.what.severity));
    }
  }

  // These return false when there are no more programs.
  bool check_next(Workers& workers, const Policy& policy) {
    const auto next =
        guide_.next([&](const Order& order) { return workers.generate(order); }, policy, limit());
    try {
      if (next) check(workers, *next);
    } catch (const InternalError& error) {
      // One program that we cannot observe is no reason to lose a night.
      campaign_.progress().say(fmt::format("internal error, please report it: {}", error.what()));
      campaign_.count_exempted({Exemption::internal_error, "", error.what()}, Target::eager(),
                               *next->generated.program);
      campaign_.ledger().set_aside("program-error-stridefuzz", &*next->generated.program,
                                   error.what());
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
    for (const Generated& generated : workers.generate(order)) {
      check(workers, {index++, generated});
    }
    return true;
  }

  void check(Workers& workers, const Guide::Next& next) {
    const auto& [index, generated, theme] = next;
    if (!generated.program) {
      campaign_.count(std::nullopt);
      return campaign_.count_exempted({Exemption::lost, "", "while generating"}, Target::eager(),
                                      {});
    }
    const Program& program = *generated.program;
    if (settings_.keep_programs) {
      write_file(settings_.out / "programs" / fmt::format("{:06}{}", index, kProgramExtension),
                 to_text(program));
    }
    if (generated.native_verdict) {
      campaign_.tally(program, *generated.native_verdict, Target::in_engine());
      campaign_.ledger().reach(program, {});
      campaign_.count(program);
      if (generated.native_verdict->is_compared()) campaign_.count_valid(program);
      return;
    }
    if (theme == Theme::kernels) return check_kernels(workers, program);
    const Clock::time_point start = Clock::now();
    const Verdict all = judge_at_once(workers, program);
    campaign_.count(program);
    const auto counted = std::make_shared<std::once_flag>();
    // Eager has run it, and it waits for a compiler that may never have the time.
    const bool is_for_later =
        all.may_suit_others() && !has_killed_eager(all) &&
        std::ranges::none_of(schedule_.immediate(),
                             [&](const Target& x) { return takes_constructs_of(program, x); }) &&
        !schedule_.immediate().empty();
    if (all.is_compared() || is_for_later)
      std::call_once(*counted, [&] { campaign_.count_valid(program); });
    if (all.may_suit_others()) campaign_.ledger().cover(program, generated.features);
    campaign_.triage(workers, all);
    for (const Hit& hit : all.hits) campaign_.look_behind(workers, hit, hit.target);
    if (!schedule_.immediate().empty()) charge(workers, schedule_.immediate()[0], start);
    if (all.may_suit_others() && !has_killed_eager(all)) {
      check_all(workers, schedule_.offer({.program = program, .counted = counted, .theme = theme},
                                         generated.features, all.hits));
    }
  }

  // A hang costs the timeout, and each sweep would meet it again.
  std::optional<Program> without_fatal_ops(const Program& program) {
    const std::lock_guard lock(fatal_ops_mutex_);
    return without_operators(program, fatal_ops_);
  }

  // No budget is charged, or the other pipelines would catch up on the few programs that they have.
  void check_kernels(Workers& workers, const Program& whole) {
    const Target target = Target::eager_checker();
    campaign_.count(whole);
    const std::optional<Program> rest = without_fatal_ops(whole);
    if (const size_t left_out = whole.calls.size() - (rest ? rest->calls.size() : 0); left_out > 0)
      campaign_.count_exempted({Exemption::known_cause}, target, whole, "", left_out);
    if (!rest) return;
    const Program& program = *rest;
    const Verdict verdict = campaign_.judge(workers, fitted_to(target, program), target);
    if (has_killed_eager(verdict) && verdict.hits.back().cause.op) {
      const std::lock_guard lock(fatal_ops_mutex_);
      fatal_ops_.insert(*verdict.hits.back().cause.op);
    }
    if (verdict.is_compared()) campaign_.count_valid(program);
    campaign_.triage(workers, verdict);
  }

  // They depend on the program, and not on which job has it.
  CompilerOptions options_for(Workers& workers, const Target& target,
                              const Program& program) const {
    if (!target.pipeline->takes_options()) return {};
    SeededChoices choices(settings_.seed, digest_of(target.label() + to_text(program)));
    const auto exists = [&](const CompilerOptions& x) {
      return workers.python().why_lacking(x).empty();
    };
    return overridden(overridden(draw_options(*target.pipeline, choices, exists), program.options),
                      settings_.setup.options);
  }

  static Program fitted(const Target& target, Program program, const CompilerOptions& options) {
    program.options = options;
    return fitted_to(target, std::move(program));
  }

  static bool has_killed_eager(const Verdict& verdict) {
    return !verdict.hits.empty() && verdict.hits.back().target.is_eager();
  }

  // The hits of all. If no target gets it at once, eager alone says whether it runs.
  Verdict judge_at_once(Workers& workers, const Program& program) {
    Verdict all{Verdict::Status::skipped};
    for (const Target& target : schedule_.immediate()) {
      if (!takes_constructs_of(program, target)) continue;
      const Verdict verdict = campaign_.judge(
          workers, fitted(target, program, options_for(workers, target, program)), target);
      all.add(verdict);
      if (!all.is_compared() && verdict.status != Verdict::Status::skipped)
        all.status = verdict.status;
      if (!verdict.may_suit_others() || has_killed_eager(all) || campaign_.is_over()) break;
    }
    if (all.status != Verdict::Status::skipped) return all;
    const Verdict verdict = campaign_.judge(workers, program, Target::eager());
    all.add(verdict);
    if (!verdict.may_suit_others()) all.status = verdict.status;
    return all;
  }

  // What is reported already, and lies in a cheap pipeline that has not had the program.
  void add_reported_below(Workers& workers, const Program& program, const Target& target,
                          Exclusions& exclusions) {
    for (const std::string_view name : target.pipeline->built_on) {
      const Target below = Target::of(name);
      if (below.pipeline->rule_stage.empty() ||
          std::ranges::count(schedule_.immediate(), below) > 0)
        continue;
      for (const Hit& hit : judge(workers, program, below).hits) {
        Ledger& ledger = campaign_.ledger();
        if (ledger.is_reported(ledger.id_for(hit.cause)) || ledger.is_listed_apart(hit))
          exclusions.add(hit, program);
      }
    }
  }

  // In a batch, a program that fails costs a compile of its own, so likely ones are avoided.
  void add_known_causes(Workers& workers, const Program& program, const Target& target,
                        Exclusions& exclusions) {
    const Verdict eager = judge(workers, program, Target::eager());
    if (eager.eager.empty()) return;
    exclusions.calls.merge(campaign_.ledger()
                               .exclusions_in(program, eager.eager[0], target,
                                              schedule_.immediate(), /*lets_some_through=*/true)
                               .calls);
    add_reported_below(workers, program, target, exclusions);
  }

  // Those of which something is left.
  std::vector<Offer> without_exclusions(Workers& workers, const Assignment& assignment) {
    const Target& target = assignment.target;
    std::vector<Offer> offers;
    if (assignment.offers.empty()) return offers;
    // Any of them may need an option, for its pattern.
    Program first = assignment.offers[0].program;
    for (const Offer& offer : assignment.offers)
      first.options = overridden(first.options, offer.program.options);
    const CompilerOptions options = options_for(workers, target, first);
    // The C++ optimiser takes seconds for each call, so only the shortest program is given to it.
    const Program shortest = std::ranges::min(assignment.offers, {}, [](const Offer& x) {
                               return x.program.calls.size();
                             }).program;
    for (Offer offer : assignment.offers) {
      Program program = fitted(target, offer.program, options);
      if (offer.program != shortest && !settings_.setup.options.contains(kOptimisesKernels))
        program.options.erase(kOptimisesKernels);
      const size_t stale = offer.exclusions.calls.size() - offer.calls_to_blame;
      if (target.batch() > 1 && offer.theme != Theme::pattern &&
          !workers.lacks().targets.contains(target.label()))
        add_known_causes(workers, program, target, offer.exclusions);
      const size_t left_out =
          offer.exclusions.calls.size() - stale + (offer.exclusions.backward ? 1 : 0);
      if (left_out > 0)
        campaign_.count_exempted({Exemption::known_cause}, target, program, "", left_out);
      declines_.leave_out(workers, program, target, offer.exclusions);
      if (auto rest = without(workers, program, offer.exclusions, target)) {
        offer.program = *rest;
        offers.push_back(std::move(offer));
      }
    }
    return offers;
  }

  // A batch saves a compile's fixed cost, but is compiled again if it fails. Nothing says what that
  // cost is in a backend or an exporter, so it is measured.
  bool is_worth_batching(Workers& workers, const Target& target) {
    constexpr std::chrono::milliseconds kLeastFixedCost{750};
    // An exporter declines so many programs that most batches would fail.
    if (!target.pipeline->is_users)
      return target.pipeline->exporter.empty() || target.pipeline->cost == Cost::expensive;
    const std::lock_guard lock(batching_mutex_);
    const auto [entry, is_new] = is_worth_batching_.try_emplace(target.pipeline, true);
    for (int factor = 2; is_new && entry->second && factor < 4; ++factor) {
      const Program program = parse_program(fmt::format(
          "stridefuzz program 1\ninput x: float32[2]\ny = aten.mul.Tensor(x, {})\noutput y\n",
          factor));
      const Clock::time_point start = Clock::now();
      workers.run(program, {target.pipeline});
      entry->second = Clock::now() - start > kLeastFixedCost;
    }
    return entry->second;
  }

  void check_all(Workers& workers, const std::vector<Assignment>& assignments) {
    for (const Assignment& assignment : assignments) {
      if (campaign_.is_over() && has_checked_.load()) return;
      const Target& target = assignment.target;
      const Clock::time_point start = Clock::now();
      const std::vector<Offer> offers = without_exclusions(workers, assignment);
      std::vector<Program> programs;
      std::ranges::transform(offers, std::back_inserter(programs), &Offer::program);
      const bool is_batched = is_worth_batching(workers, target);
      const auto cleared = is_batched ? clear_together(workers, programs, target)
                                      : std::vector<std::optional<Verdict>>(programs.size());
      for (size_t i = 0; i < programs.size(); ++i) {
        if (cleared[i]) {
          campaign_.tally(programs[i], *cleared[i], target);
          campaign_.ledger().reach(programs[i], {});
          count_valid(offers[i]);
          declines_.accept(workers, programs[i], target);
        } else if (!campaign_.is_over() || !has_checked_.load()) {
          check_alone(workers, offers[i], target, /*is_rerun=*/is_batched && programs.size() > 1);
        }
        has_checked_ = true;
      }
      charge(workers, target, start);
    }
  }

  void count_valid(const Offer& offer) {
    std::call_once(*offer.counted, [&] { campaign_.count_valid(offer.program); });
  }

  void check_alone(Workers& workers, const Offer& offer, const Target& target, bool is_rerun) {
    const Clock::time_point start = Clock::now();
    Verdict verdict = campaign_.judge(workers, offer.program, target);
    if (verdict.is_compared()) count_valid(offer);
    if (is_rerun) verdict.time_to_blame = Clock::now() - start;
    campaign_.triage_in_turn(workers, verdict);
    if (!verdict.hits.empty()) {
      campaign_.look_behind(workers, verdict.hits[0], target);
    } else if (const auto rest = declines_.look_past(workers, offer.program, target, verdict)) {
      check_alone(workers, {.program = *rest, .counted = offer.counted}, target,
                  /*is_rerun=*/false);
    }
  }

  void charge(Workers& workers, const Target& target, Clock::time_point start) {
    schedule_.reward(target, gain_from_code(note_code(workers)));
    schedule_.charge(target, std::chrono::duration<double>(Clock::now() - start).count());
  }

  const RunSettings& settings_;
  const bool is_native_only_;
  Campaign campaign_;
  const uint64_t first_;  // The number of this run's first program.
  Guide guide_;
  Schedule schedule_;
  Aims aims_;
  Declines declines_{campaign_};
  std::mutex batching_mutex_;
  std::map<const Pipeline*, bool> is_worth_batching_;
  std::mutex fatal_ops_mutex_;
  std::set<std::string> fatal_ops_;
  std::once_flag has_aims_;
  std::atomic<uint64_t> next_index_ = first_;
  std::atomic<bool> has_checked_ = !schedule_.immediate().empty();
};

}  // namespace

int run(const RunSettings& settings) { return Fuzzer(settings).run(); }

}  // namespace stridefuzz
