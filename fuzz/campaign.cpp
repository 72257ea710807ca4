#include "fuzz/campaign.h"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/crc.hpp>
#include <future>

#include "fuzz/errors.h"
#include "fuzz/stop.h"
#include "fuzz/triage.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

uint64_t digest_of(const std::string& text) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

// With --ops, a general operator that autograd merely uses, such as add, was not asked about.
bool is_out_of_scope(const Hit& hit, const std::vector<std::string>& ops) {
  return !ops.empty() && hit.phase == Phase::backward && hit.direct_call &&
         std::ranges::count(ops, hit.cause.op) == 0;
}

}  // namespace

Campaign::Campaign(const RunSettings& settings)
    : settings_(settings),
      deadline_(settings.time ? start_ + *settings.time : Clock::time_point::max()),
      ledger_(settings) {
  std::error_code error;
  std::filesystem::create_directories(settings.out, error);
  if (!error && access(settings.out.c_str(), W_OK) != 0) {
    error.assign(errno, std::generic_category());
  }
  if (error) throw UsageError(fmt::format("--out {}: {}", settings.out.string(), error.message()));
}

int Campaign::run(const std::function<void(Workers&)>& work) {
  std::vector<std::future<void>> jobs;
  jobs.reserve(settings_.jobs);
  for (int i = 0; i < settings_.jobs; ++i) {
    jobs.push_back(std::async(std::launch::async, [&] { run_job(work); }));
  }
  for (const std::future<void>& job : jobs) {
    while (job.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready) {
      const auto elapsed = duration_cast<std::chrono::seconds>(Clock::now() - start_);
      ledger_.update([&](const Summary& summary) { progress_.show(summary, elapsed); });
    }
  }
  progress_.clear();
  // A campaign that never began leaves an earlier one's summary alone.
  if (ledger_.summary().programs > 0) ledger_.save();
  for (std::future<void>& job : jobs) job.get();

  const Summary summary = ledger_.summary();
  if (summary.programs == 0) throw EnvironmentError("stopped before any program was checked");
  print_findings(summary, settings_.out);
  if (!summary.findings.empty()) return kExitFindings;
  if (summary.valid == 0) throw EnvironmentError("no program ran in eager, so nothing was checked");
  return kExitNothingNew;
}

void Campaign::run_job(const std::function<void(Workers&)>& work) {
  try {
    Workers workers(settings_.setup);
    std::call_once(introduced_, [&] { introduce(workers); });
    work(workers);
  } catch (const Stopped&) {
    return;
  } catch (...) {
    request_stop();
    throw;
  }
}

void Campaign::introduce(Workers& workers) {
  const Environment environment = workers.environment(settings_.setup.targets[0]);
  ledger_.update([&](Summary& summary) {
    summary.environment = environment;
    summary.missing_ops = workers.lacks().ops;
  });
  progress_.say(fmt::format("Checking PyTorch {} on {} with seed {}", environment.torch_version,
                            environment.device, settings_.seed));
  for (const auto& [label, why] : workers.lacks().targets) {
    progress_.say(fmt::format("Skipping {}: {}", label, why));
  }
}

Verdict Campaign::judge(Workers& workers, const Program& program, const Target& target) {
  Verdict verdict = stridefuzz::judge(workers, program, target);
  tally(verdict.status, target);
  return verdict;
}

void Campaign::tally(Verdict::Status status, const Target& target) {
  ledger_.update([&](Summary& summary) {
    summary.unrepeatable += status == Verdict::Status::unrepeatable ? 1 : 0;
    PipelineTally& tally = summary.pipelines[target.label()];
    tally.compared += status == Verdict::Status::compared ? 1 : 0;
    tally.refused += status == Verdict::Status::refused ? 1 : 0;
    tally.skipped += status == Verdict::Status::skipped ? 1 : 0;
  });
}

void Campaign::count(const std::optional<Program>& program, bool valid) {
  const uint64_t digest = digest_of(program ? to_text(*program) : "");
  ledger_.update([&](Summary& summary) {
    ++summary.programs;
    summary.programs_digest += digest;
    if (!valid || !program) return;
    ++summary.valid;
    summary.nodes += program->calls.size();
    for (const Call& call : program->calls) summary.exercised_ops.insert(call.op);
  });
}

std::set<std::string> Campaign::pursue(Workers& workers, const Catch& caught) {
  std::set<std::string> seen;
  std::set<std::string> ids;
  size_t known = 0;
  std::chrono::duration<double> on_known{};
  for (const Specimen& specimen : caught.specimens) {
    if (is_out_of_scope(specimen.hit, settings_.policy.ops)) continue;
    const Clock::time_point start = Clock::now();
    if (!seen.insert(id_of(specimen.hit.cause)).second) continue;
    const Triaged triaged = triage(workers, ledger_, specimen, deadline_);
    if (triaged.finding) announce(*triaged.finding);
    if (ledger_.is_reported(triaged.id)) ids.insert(triaged.id);
    if (ledger_.is_known(triaged.id)) {
      on_known += Clock::now() - start;
      ++known;
    }
  }
  if (known > 0) {
    on_known += caught.cost * static_cast<double>(known) / static_cast<double>(seen.size());
    ledger_.update([&](Summary& summary) { summary.known_seconds += on_known.count(); });
  }
  return ids;
}

void Campaign::announce(const Finding& finding) {
  progress_.say(fmt::format("found {}", finding.title));
  if (ledger_.summary().findings.size() == settings_.max_findings) request_stop();
}

bool is_valid(const Verdict& verdict) {
  return verdict.status == Verdict::Status::compared || verdict.status == Verdict::Status::refused;
}

void Catch::add(const Program& program, const Verdict& verdict) {
  for (const Hit& hit : verdict.hits) specimens.push_back({program, hit, verdict.eager});
  cost += verdict.time_to_blame;
}

}  // namespace stridefuzz
