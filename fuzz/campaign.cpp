#include "fuzz/campaign.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <boost/crc.hpp>
#include <future>

#include "fuzz/display.h"
#include "fuzz/errors.h"
#include "fuzz/files.h"
#include "fuzz/schedule.h"
#include "fuzz/stop.h"
#include "fuzz/triage.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// A native check is so quick that waking the engine for each one would be a large part of it.
constexpr uint64_t kNativeBatch = 32;

uint64_t digest_of(const std::string& text) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

class Campaign {
 public:
  explicit Campaign(const RunSettings& settings)
      : settings_(settings),
        deadline_(settings.time ? start_ + *settings.time : Clock::time_point::max()),
        ledger_(settings.out, settings.seed) {}

  Summary run() {
    Progress progress;
    std::vector<std::future<void>> jobs;
    jobs.reserve(settings_.jobs);
    for (int i = 0; i < settings_.jobs; ++i) {
      jobs.push_back(std::async(std::launch::async, [&] { run_job(progress); }));
    }
    for (const std::future<void>& job : jobs) {
      while (job.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready) {
        progress.show(ledger_.summary(),
                      duration_cast<std::chrono::seconds>(Clock::now() - start_));
      }
    }
    // A campaign that never began leaves an earlier one's summary alone.
    if (ledger_.summary().programs > 0) ledger_.save();
    for (std::future<void>& job : jobs) job.get();
    return ledger_.summary();
  }

 private:
  void run_job(Progress& progress) {
    try {
      Workers workers(settings_.setup);
      std::call_once(introduced_,
                     [&] { introduce(workers.environment(settings_.setup.targets[0]), progress); });
      while (check_next_batch(workers, progress)) {
      }
    } catch (const Stopped&) {
      return;
    } catch (...) {
      request_stop();
      throw;
    }
  }

  void introduce(const Environment& environment, Progress& progress) {
    ledger_.update([&](Summary& summary) { summary.environment = environment; });
    progress.say(fmt::format("Fuzzing PyTorch {} on {} with seed {}", environment.torch_version,
                             environment.device, settings_.seed));
  }

  // False when there is none. However short the time, one batch is checked.
  bool check_next_batch(Workers& workers, Progress& progress) {
    const bool is_native_only = settings_.setup.has_native() && settings_.setup.targets.size() == 1;
    const uint64_t batch = is_native_only ? kNativeBatch : 1;
    const uint64_t end = settings_.programs.value_or(UINT64_MAX);
    uint64_t index = next_index_.fetch_add(batch);
    if (index >= end || (index > 0 && Clock::now() >= deadline_)) return false;
    for (const Generated& generated :
         workers.engine().generate(settings_, index, std::min(batch, end - index))) {
      check(generated, index++, workers, progress);
    }
    return true;
  }

  void check(const Generated& generated, uint64_t index, Workers& workers, Progress& progress) {
    const auto& [program, native_status] = generated;
    const std::string text = program ? to_text(*program) : "";
    if (program && settings_.keep_programs) {
      write_file(settings_.out / "programs" / fmt::format("{:06}{}", index, kProgramExtension),
                 text);
    }
    std::map<std::string, Specimen> specimens;
    bool valid = false;
    for (const Target& target : targets_for(index, settings_.setup.targets)) {
      if (!program) break;
      const bool is_screened = target.is("native") && native_status;
      const Verdict verdict =
          is_screened ? Verdict{*native_status} : judge(workers, *program, target);
      if (!tally(verdict, target)) break;
      valid = true;
      for (const Hit& hit : verdict.hits) {
        if (is_out_of_scope(hit)) continue;
        specimens.try_emplace(id_of(hit.cause), Specimen{*program, hit, verdict.eager});
      }
      const bool eager_died = !verdict.hits.empty() && verdict.hits[0].target.is("eager");
      if (eager_died || Clock::now() > deadline_) break;
    }
    const size_t nodes = valid ? program->calls.size() : 0;
    ledger_.update([&](Summary& summary) {
      ++summary.programs;
      summary.programs_digest += digest_of(text);
      summary.valid += valid ? 1 : 0;
      summary.nodes += nodes;
    });
    for (const auto& entry : specimens) {
      if (const auto finding = triage(workers, ledger_, entry.second, deadline_)) {
        progress.say(fmt::format("found {}", finding->title));
        if (ledger_.summary().findings.size() == settings_.max_findings) request_stop();
      }
    }
  }

  // With --ops, a general operator that autograd merely uses, such as add, was not asked about.
  bool is_out_of_scope(const Hit& hit) const {
    return !settings_.ops.empty() && hit.phase == Phase::backward && hit.direct_call &&
           std::ranges::count(settings_.ops, hit.cause.op) == 0;
  }

  // False if the program is not worth giving to another pipeline.
  bool tally(const Verdict& verdict, const Target& target) {
    const bool compared = verdict.status == Verdict::Status::compared;
    const bool refused = verdict.status == Verdict::Status::refused;
    ledger_.update([&](Summary& summary) {
      summary.unrepeatable += verdict.status == Verdict::Status::unrepeatable ? 1 : 0;
      PipelineTally& tally = summary.pipelines[target.label()];
      tally.compared += compared ? 1 : 0;
      tally.refused += refused ? 1 : 0;
    });
    return compared || refused;
  }

  const RunSettings& settings_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_;
  Ledger ledger_;
  std::atomic<uint64_t> next_index_ = 0;
  std::once_flag introduced_;
};

}  // namespace

int run_campaign(const RunSettings& settings) {
  std::error_code error;
  std::filesystem::create_directories(settings.out, error);
  if (!error && access(settings.out.c_str(), W_OK) != 0) {
    error.assign(errno, std::generic_category());
  }
  if (error) throw UsageError(fmt::format("--out {}: {}", settings.out.string(), error.message()));

  const Summary summary = Campaign(settings).run();
  if (summary.programs == 0) throw EnvironmentError("stopped before any program was checked");
  print_findings(summary, settings.out);
  if (!summary.findings.empty()) return kExitFindings;
  if (summary.valid == 0) throw EnvironmentError("no program ran in eager, so nothing was checked");
  return kExitNothingNew;
}

}  // namespace stridefuzz
