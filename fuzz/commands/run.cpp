#include <fmt/format.h>

#include <atomic>

#include "fuzz/campaign/aims.h"
#include "fuzz/campaign/blocks.h"
#include "fuzz/campaign/packs.h"
#include "fuzz/campaign/scenarios.h"
#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/schedule/draw_options.h"
#include "fuzz/schedule/schedule.h"
#include "fuzz/sources/guide.h"
#include "program/digest.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// A native check is so quick that waking the engine for each one would be a large part of it.
constexpr uint64_t kNativeBatch = 32;
// With a job that is slow to generate. A timed run cares more for its time than for its order.
constexpr std::chrono::milliseconds kPatienceInTimedRun{2000};

// The schedule keeps pace with the cheapest, so it must not have one that never gets a program.
std::vector<Target> targets_for_programs(const RunSettings& settings) {
  const auto is_for_some = [](const std::string& name) {
    const Source& source = *source_named(name);
    return source.scenarios || source.is(SourceTrait::only_kernels);
  };
  const bool has_only_blocks =
      !settings.sources.empty() && std::ranges::all_of(settings.sources, is_for_some);
  std::vector<Target> targets = settings.setup.targets;
  std::erase_if(targets, [&](const Target& x) {
    return x.pipeline->role.takes_only_scenarios || (has_only_blocks && !takes_blocks(x));
  });
  return targets.empty() ? settings.setup.targets : targets;
}

class Fuzzer {
 public:
  explicit Fuzzer(const RunSettings& settings)
      : settings_(settings),
        is_native_only_(settings.setup.has_only_native()),
        campaign_(settings),
        first_(settings.byte_files.empty() ? ledger_.folder.inherited().programs_from(settings.seed)
                                           : 0),
        guide_(settings.seed, first_,
               settings.time ? kPatienceInTimedRun : settings.setup.limits.timeout,
               settings.programs ? Guide::Boost()
                                 : std::bind_front(&Budget::boost_of, &ledger_.budget)),
        schedule_(targets_for_programs(settings), settings.guided, ledger_.budget),
        aims_(settings, campaign_) {}

  int run() {
    const Contents& inherited = ledger_.folder.inherited();
    guide_.inherit(features_from(inherited.features), inherited.corpus);
    return campaign_.run([this](Workers& workers) {
      note_code(workers);
      std::call_once(has_aims_, [&] {
        schedule_.rely_on_screens(
            [&](const Target& x) { return workers.lacks().targets.contains(x.label()); });
        Stock stock = aims_.stock(workers);
        if (const auto policy = aims_.policy_for(workers))
          guide_.begin(std::move(stock), *policy, settings_.sources);
        if (settings_.first_program) check_first(workers, *settings_.first_program);
      });
      std::optional<Policy> policy = aims_.policy_for(workers);
      if (!policy) return;
      const bool is_blind = is_native_only_ || !settings_.byte_files.empty();
      policy->native_only = is_blind;
      // However short the time, something is checked.
      while ((is_blind ? check_next_batch(workers, *policy) : check_next(workers, *policy)) &&
             !campaign_.is_over())
        campaign_.serve(workers);
      check_all(workers, schedule_.flush());
    });
  }

 private:
  uint64_t limit() const {
    return first_ + std::min(settings_.programs.value_or(UINT64_MAX), UINT64_MAX - first_);
  }

  // In every pipeline, whatever its turn.
  void check_first(Workers& workers, const Program& program) {
    counts_.count(program);
    bool is_compared = false;
    for (const Target& target : settings_.setup.targets) {
      if (!takes_constructs_of(program, target)) continue;
      const Verdict verdict = campaign_.judge(workers, program, target);
      is_compared = is_compared || verdict.is_compared();
      campaign_.triage().settle(workers, verdict);
    }
    if (is_compared) return counts_.count_valid(program);
    counts_.leave_open("the finding's own program was not compared");
  }

  // How much new code of the compiler the job has reached since it was last asked.
  size_t note_code(Workers& workers) {
    const bool is_of_use = settings_.reports_coverage || !settings_.changed.empty() ||
                           (settings_.time && !is_native_only_);
    return is_of_use ? campaign_.code().add(workers.python().code_reached()) : 0;
  }

  // These return false when there are no more programs.
  bool check_next(Workers& workers, const Policy& policy) {
    const Clock::time_point start = Clock::now();
    const auto next =
        guide_.next([&](const Order& order) { return workers.generate(order); }, policy, limit());
    if (!next) return false;
    ledger_.budget.charge_generating(seconds_since(start));
    ledger_.budget.charge(*next->source, seconds_since(start));
    counts_.update([&](Summary& summary) { ++summary.sources[next->source->name].programs; });
    check(workers, *next);
    return true;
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
      campaign_.serve(workers);
    }
    return true;
  }

  void check(Workers& workers, const Guide::Next& next) try {
    check_by_source(workers, next);
  } catch (const std::logic_error& error) {
    ledger_.survive(error, workers, next.generated.program.value_or(Program()));
  }

  void check_by_source(Workers& workers, const Guide::Next& next) {
    const auto& [index, generated, source, turn] = next;
    if (source != nullptr && source->scenarios) {
      const Clock::time_point start = Clock::now();
      check_scenario(campaign_, workers, *source, {settings_.seed, index, turn});
      ledger_.budget.reward(*source, gain_from_code(note_code(workers)));
      return ledger_.budget.charge(*source, seconds_since(start));
    }
    if (!generated.program) {
      counts_.count(std::nullopt);
      return counts_.count_exempted({Exemption::lost, "", "while generating"}, Target::eager(), {});
    }
    const Program& program = *generated.program;
    if (settings_.keep_programs) {
      write_file(settings_.out / "programs" / fmt::format("{:06}{}", index, kProgramExtension),
                 to_text(program));
    }
    if (generated.native_verdict) {
      counts_.tally(program, *generated.native_verdict, Target::in_engine());
      ledger_.folder.reach(program, {});
      counts_.count(program);
      if (generated.native_verdict->is_compared()) counts_.count_valid(program);
      return;
    }
    if (source != nullptr && source->is(SourceTrait::only_eager))
      return check_kernels(workers, program, *source);
    if (source != nullptr && source->is(SourceTrait::only_kernels))
      return check_blocks(workers, program, next);
    const Clock::time_point start = Clock::now();
    const Verdict all = judge_at_once(workers, program, source);
    counts_.count(program);
    const auto counted = std::make_shared<std::once_flag>();
    // Eager has run it, and it waits for a compiler that may never have the time.
    const bool is_for_later =
        all.may_suit_others() && !has_killed_eager(all) &&
        std::ranges::none_of(schedule_.immediate(),
                             [&](const Target& x) { return takes_constructs_of(program, x); }) &&
        !schedule_.immediate().empty();
    if (all.is_compared() || is_for_later)
      std::call_once(*counted, [&] { counts_.count_valid(program); });
    if (all.may_suit_others()) ledger_.folder.cover(program, generated.features);
    if (!schedule_.immediate().empty()) charge(workers, schedule_.immediate()[0], start, {source});
    if (all.may_suit_others() && !has_killed_eager(all)) {
      check_all(workers, schedule_.offer({.program = program, .source = source, .counted = counted},
                                         generated.features, all.hits));
    }
  }

  // The generator has run it in eager, and it waits for a compiler that may never have the time.
  void check_blocks(Workers& workers, const Program& program, const Guide::Next& next) {
    Offer offer;
    offer.program = program;
    offer.source = next.source;
    offer.counted = std::make_shared<std::once_flag>();
    counts_.count(program);
    count_valid(offer);
    check_all(workers, schedule_.offer(offer, next.generated.features, {}));
  }

  // No pipeline is charged, or the others would catch up on the few programs that they have.
  void check_kernels(Workers& workers, const Program& whole, const Source& source) {
    const Clock::time_point start = Clock::now();
    const Target target = Target::eager_checker();
    counts_.count(whole);
    const std::optional<Program> program = campaign_.skip_list().without_fatal_ops(whole, target);
    if (!program) return;
    const Verdict verdict = campaign_.judge(workers, fitted_to(target, *program), target);
    if (has_killed_eager(verdict) && verdict.hits.back().cause.op)
      campaign_.skip_list().add_fatal_op(*verdict.hits.back().cause.op);
    if (verdict.is_compared()) counts_.count_valid(*program);
    campaign_.submit(workers, verdict, target, &source);
    ledger_.budget.charge(source, seconds_since(start));
  }

  // They depend on the program, and not on which job has it.
  CompilerOptions options_for(Workers& workers, const Target& target, const Program& program,
                              const Source* source) const {
    const ProgramUse use =
        source == nullptr || !source->is(SourceTrait::fills_kernels)       ? ProgramUse::any
        : source->is(SourceTrait::only_kernels) && !program.has_backward() ? ProgramUse::inference
                                                                           : ProgramUse::model;
    if (!target.pipeline->takes_options()) return {};
    SeededChoices choices(settings_.seed, digest_of(target.label() + to_text(program)));
    const auto exists = [&](const CompilerOptions& x) {
      return workers.python().why_lacking(x).empty();
    };
    return overridden(
        overridden(draw_options(*target.pipeline, choices, exists, use), program.options),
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
  Verdict judge_at_once(Workers& workers, const Program& program, const Source* source) {
    Verdict all{Verdict::Status::skipped};
    for (const Target& target : schedule_.immediate()) {
      if (!takes_constructs_of(program, target)) continue;
      Verdict verdict = campaign_.judge(
          workers, fitted(target, program, options_for(workers, target, program, source)), target);
      // A pipeline that is built on an earlier one shows that one's hits again.
      std::erase_if(verdict.hits, [&](const Hit& x) {
        return std::ranges::count(all.hits, x.cause, &Hit::cause) > 0;
      });
      campaign_.submit(workers, verdict, target, source);
      all.add(verdict);
      if (!all.is_compared() && verdict.status != Verdict::Status::skipped)
        all.status = verdict.status;
      if (!verdict.may_suit_others() || has_killed_eager(all) || campaign_.is_over()) break;
    }
    if (all.status != Verdict::Status::skipped) return all;
    const Verdict verdict = campaign_.judge(workers, program, Target::eager());
    campaign_.submit(workers, verdict, Target::eager(), source);
    all.add(verdict);
    if (!verdict.may_suit_others()) all.status = verdict.status;
    return all;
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
    const CompilerOptions options =
        options_for(workers, target, first,
                    assignment.offers.size() == 1 ? assignment.offers[0].source : nullptr);
    for (Offer offer : assignment.offers) {
      const Program program = fitted(target, offer.program, options);
      // In a batch, a program that fails costs a compile of its own, so likely ones are avoided.
      const bool avoids_bugs = target.batch() > 1 &&
                               !workers.lacks().targets.contains(target.label()) &&
                               (offer.source == nullptr || !offer.source->is(SourceTrait::exact));
      if (auto rest = campaign_.skip_list().rest_of(workers, program, target, offer.exclusions,
                                                    schedule_.immediate(), avoids_bugs)) {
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
    if (!target.pipeline->code.is_users)
      return target.pipeline->code.exporter.empty() ||
             target.pipeline->effort.cost == Cost::expensive;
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

  // These two return whether anything was compared, and add the sources of what they have taken.
  bool check_pack(Workers& workers, const Assignment& assignment,
                  std::vector<const Source*>& sources) {
    const Target& target = assignment.target;
    std::vector<Offer> offers;
    std::vector<Group> groups;
    for (const Assignment& part : in_groups(assignment)) {
      Group group;
      for (const Offer& offer : without_exclusions(workers, part)) {
        group.push_back(offer.program);
        offers.push_back(offer);
      }
      if (group.size() > 1 && validate(side_by_side(group))) {
        for (const Program& program : group) groups.push_back({program});
      } else if (!group.empty()) {
        groups.push_back(group);
      }
    }
    const std::vector<Verdict> verdicts = PackChecker(campaign_, workers, target).check(groups);
    for (size_t i = 0; i < offers.size(); ++i) {
      sources.insert(sources.end(), offers[i].program.calls.size(), offers[i].source);
      if (verdicts[i].is_compared()) count_valid(offers[i]);
      campaign_.submit(workers, verdicts[i], target, offers[i].source);
      if (verdicts[i].status == Verdict::Status::refused) check_late(workers, offers[i], target);
      if (offers[i].source->is(SourceTrait::only_kernels) && verdicts[i].hits.empty() &&
          verdicts[i].ran_whole())
        measure_block(campaign_, workers, offers[i].program, *offers[i].source, target);
      has_checked_ = true;
    }
    return std::ranges::any_of(verdicts, &Verdict::is_compared);
  }

  bool check_batch(Workers& workers, const Assignment& assignment,
                   std::vector<const Source*>& sources) {
    const Target& target = assignment.target;
    const std::vector<Offer> offers = without_exclusions(workers, assignment);
    std::vector<Program> programs;
    std::ranges::transform(offers, std::back_inserter(programs), &Offer::program);
    const bool is_batched = is_worth_batching(workers, target);
    const auto cleared = is_batched ? clear_together(workers, programs, target)
                                    : std::vector<std::optional<Verdict>>(programs.size());
    bool has_compared = false;
    for (size_t i = 0; i < programs.size(); ++i) {
      sources.push_back(offers[i].source);
      if (cleared[i]) {
        counts_.tally(programs[i], *cleared[i], target);
        ledger_.folder.reach(programs[i], {});
        count_valid(offers[i]);
        campaign_.skip_list().note_accepted(workers, programs[i], target);
        has_compared = true;
      } else if (!campaign_.is_over() || !has_checked_.load()) {
        has_compared |= check_alone(workers, offers[i], target,
                                    /*is_rerun=*/is_batched && programs.size() > 1);
      }
      has_checked_ = true;
    }
    return has_compared;
  }

  void check_all(Workers& workers, const std::vector<Assignment>& assignments) {
    for (const Assignment& assignment : assignments) {
      if (campaign_.is_over() && has_checked_.load()) return;
      const Target& target = assignment.target;
      const Clock::time_point start = Clock::now();
      Assignment packed{target};
      Assignment others{target};
      for (const Offer& offer : assignment.offers) {
        const bool takes_pack =
            target.pipeline->effort.trials > 0 && !outside_promise(offer.program, target);
        (takes_pack ? packed : others).offers.push_back(offer);
      }
      std::vector<const Source*> sources;
      const bool is_pack_compared = !packed.offers.empty() && check_pack(workers, packed, sources);
      schedule_.note_turn(
          target,
          (!others.offers.empty() && check_batch(workers, others, sources)) || is_pack_compared);
      charge(workers, target, start, sources);
    }
  }

  void count_valid(const Offer& offer) {
    std::call_once(*offer.counted, [&] { counts_.count_valid(offer.program); });
  }

  // An early graph is refused for any error and any other layout, since the absent GPU may be the
  // cause. Where Inductor is, the same shows without that option.
  void check_late(Workers& workers, Offer offer, const Target& target) {
    if (!settings_.setup.options.contains(kSimulatesEarly) &&
        offer.program.options.erase(kSimulatesEarly) > 0)
      check_alone(workers, offer, target, /*is_rerun=*/false);
  }

  // Returns whether it was compared.
  bool check_alone(Workers& workers, const Offer& offer, const Target& target, bool is_rerun) {
    const Clock::time_point start = Clock::now();
    Verdict verdict = campaign_.judge(workers, offer.program, target);
    if (verdict.is_compared()) count_valid(offer);
    if (is_rerun) verdict.time_to_blame = Clock::now() - start;
    campaign_.submit(workers, verdict, target, offer.source);
    const std::optional<Program> rest =
        verdict.hits.empty() && !campaign_.is_over()
            ? campaign_.skip_list().past_refusal(workers, offer.program, target, verdict)
            : std::nullopt;
    return (rest && check_alone(workers, {*rest, offer.source, {}, offer.counted}, target,
                                /*is_rerun=*/false)) ||
           verdict.is_compared();
  }

  // The sources of a batch's programs share its time, and the code that it has newly reached.
  void charge(Workers& workers, const Target& target, Clock::time_point start,
              const std::vector<const Source*>& sources) {
    Budget& budget = ledger_.budget;
    const double gain = gain_from_code(note_code(workers));
    const double seconds = seconds_since(start);
    budget.reward(target, gain);
    budget.end_turn(target, seconds);
    for (const Source* source : sources) {
      if (source == nullptr) continue;
      budget.reward(*source, gain / static_cast<double>(sources.size()));
      budget.charge(*source, seconds / static_cast<double>(sources.size()));
    }
  }

  const RunSettings& settings_;
  const bool is_native_only_;
  Campaign campaign_;
  Ledger& ledger_ = campaign_.ledger();
  Scoreboard& counts_ = campaign_.counts();
  const uint64_t first_;  // The number of this run's first program.
  Guide guide_;
  Schedule schedule_;
  Aims aims_;
  std::mutex batching_mutex_;
  std::map<const Pipeline*, bool> is_worth_batching_;
  std::once_flag has_aims_;
  std::atomic<uint64_t> next_index_ = first_;
  std::atomic<bool> has_checked_ = !schedule_.immediate().empty();
};

}  // namespace

int run(const RunSettings& settings) { return Fuzzer(settings).run(); }

}  // namespace stridefuzz
