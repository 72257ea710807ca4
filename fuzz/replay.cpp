#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "fuzz/commands.h"
#include "fuzz/errors.h"
#include "fuzz/workers.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> program_files(const fs::path& path) {
  if (!fs::exists(path)) throw UsageError(fmt::format("{}: no such file or folder", path.string()));
  if (path.extension() == ".py") {
    const fs::path beside = path.parent_path() / ("program" + std::string(kProgramExtension));
    if (path.filename() == "repro.py" && fs::exists(beside)) return {beside};
    throw UsageError(fmt::format("{}: replay reads {} files; run a repro with python",
                                 path.string(), kProgramExtension));
  }
  if (!fs::is_directory(path)) return {path};
  // In a campaign's folder, only the findings are meant.
  const bool is_campaign = fs::exists(path / "summary.json");
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(path)) {
    const bool is_meant = !is_campaign || entry.path().stem() == "program";
    if (entry.path().extension() == kProgramExtension && is_meant) files.push_back(entry.path());
  }
  if (files.empty() && !is_campaign) {
    throw UsageError(
        fmt::format("{}: no {} file in this folder", path.string(), kProgramExtension));
  }
  std::ranges::sort(files);
  return files;
}

enum class Outcome : uint8_t { passed, skipped, failed, invalid };

struct Replayed {
  Outcome outcome = Outcome::skipped;
  std::vector<std::string> notes;
};

// The finding's id, which for a pipeline that hides its nodes is known only after minimising.
std::string settled_id(Runner& runner, const Specimen& specimen) {
  if (!specimen.hit.cause.op.empty()) return id_of(specimen.hit.cause);
  return make_finding(minimise(runner, specimen, [] { return true; }).specimen)->id();
}

Replayed replay_one(Workers& runner, const Program& program, const std::vector<Target>& targets) {
  for (const Call& call : program.calls) {
    if (runner.lacks().ops.contains(call.op)) {
      return {Outcome::skipped, {"this PyTorch has no " + call.op}};
    }
  }
  Replayed result;
  std::set<std::string> seen;
  for (const Target& target : targets) {
    const Verdict verdict = judge(runner, program, target);
    switch (verdict.status) {
      case Verdict::Status::invalid: {
        const std::optional<size_t> call = verdict.reason->call;
        return {Outcome::invalid,
                {fmt::format("eager fails{}: {}", call ? " in " + program.calls[*call].op : "",
                             first_line(*verdict.reason))}};
      }
      case Verdict::Status::unrepeatable:
        return {Outcome::skipped, {"eager does not give the same values twice"}};
      case Verdict::Status::lost: throw EnvironmentError("the worker was lost");
      case Verdict::Status::skipped:
        result.notes.push_back(target.label() + " is skipped: " + verdict.reason->message);
        break;
      case Verdict::Status::refused:
        result.notes.push_back(target.label() + " refuses: " + first_line(*verdict.reason));
        break;
      case Verdict::Status::compared:
        if (result.outcome == Outcome::skipped) result.outcome = Outcome::passed;
    }
    for (const Hit& hit : verdict.hits) {
      if (!hit.evidence && !hit.direct_call) continue;  // Nothing that a caller could meet.
      const std::string id = settled_id(runner, {program, hit, verdict.eager});
      if (!seen.insert(id).second) continue;
      const bool is_expected = std::ranges::count(program.expected, id) > 0;
      if (!is_expected) result.outcome = Outcome::failed;
      result.notes.push_back(fmt::format(
          "{} {} in {}{}", is_expected ? "still fails:" : "unexpected:", id, hit.target.label(),
          hit.evidence
              ? fmt::format(": eager {}, here {}", hit.evidence->eager, hit.evidence->traced)
              : ""));
    }
  }
  for (const std::string& id : program.expected) {
    if (!seen.contains(id)) result.notes.push_back("not seen: " + id);
  }
  return result;
}

}  // namespace

int replay(const ReplaySettings& settings) {
  // Every file is read first, so that a malformed one is refused at once.
  std::vector<std::pair<fs::path, Program>> entries;
  for (const fs::path& path : settings.paths) {
    for (const fs::path& file : program_files(path)) entries.emplace_back(file, read_program(file));
  }
  Workers runner(settings.setup);
  std::map<Outcome, int> counts;
  for (const auto& [file, program] : entries) {
    const Replayed result = replay_one(runner, program, settings.setup.targets);
    constexpr std::array kLabels{"ok", "skipped", "FAILED", "INVALID"};
    std::cout << fmt::format("{:<8}{}\n", kLabels.at(static_cast<size_t>(result.outcome)),
                             file.string());
    for (const std::string& note : result.notes) std::cout << "          " << note << '\n';
    std::cout.flush();
    ++counts[result.outcome];
  }
  std::cout << fmt::format("{} passed, {} failed, {} skipped\n", counts[Outcome::passed],
                           counts[Outcome::failed] + counts[Outcome::invalid],
                           counts[Outcome::skipped]);
  if (counts[Outcome::invalid] > 0) return kExitBadUsage;
  return counts[Outcome::failed] > 0 ? kExitFindings : kExitNothingNew;
}

}  // namespace stridefuzz
