#include "fuzz/cases/smaller_case.h"

#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/triage/confirm.h"

namespace stridefuzz {
namespace {

constexpr std::chrono::seconds kTimeForCase{20};

bool is_like(const std::optional<Finding>& other, const Finding& finding) {
  return other && other->cause.kind == finding.cause.kind && other->phase == finding.phase &&
         other->evidence.signature == finding.evidence.signature;
}

}  // namespace

CaseMinimiser::CaseMinimiser(Workers& workers, const std::filesystem::path& path,
                             std::filesystem::path folder, CompilerOptions options)
    : workers_(workers),
      path_(std::filesystem::absolute(path)),
      folder_(std::move(folder)),
      options_(std::move(options)) {}

std::optional<WrittenCase::Outcome> CaseMinimiser::run(const std::string& source,
                                                       const Target& target) {
  const std::filesystem::path copy = folder_ / "case.py";
  write_file(copy, source);
  CaseFile file;
  try {
    file = workers_.python().open_case(copy, /*is_confined=*/true);
  } catch (const UsageError&) {
    return std::nullopt;
  }
  const Imported imported = with_options(import_recordings(file.recordings), options_);
  return WrittenCase(workers_, file, imported, "", {}).run(target);
}

std::optional<MinimisedCase> CaseMinimiser::minimise(const Finding& located) {
  PythonRunner& python = workers_.python();
  const Target quickest{located.first_backend, located.target.dynamic};
  const Clock::time_point deadline = Clock::now() + kTimeForCase;
  const auto shows = [&](const std::string& source) {
    const std::optional<WrittenCase::Outcome> outcome = run(source, quickest);
    if (outcome && is_like(outcome->finding, located)) return Shows::bug;
    return outcome && !outcome->shows_harm() && outcome->verdict.may_suit_others() ? Shows::nothing
                                                                                   : Shows::unclear;
  };
  const auto outline = [&](const Scenario& x) {
    return python.reply_to("outline", {{"source", x.source}});
  };
  return minimise_case(python.reply_to("read_source", {{"path", path_.string()}}),
                       {outline, shows, [&] { return Clock::now() < deadline; }});
}

std::optional<Finding> CaseMinimiser::minimised(const Finding& located) {
  PythonRunner& python = workers_.python();
  // Each try would wait for a crash's report, or for a hang.
  if (located.first_backend == nullptr || is_fatal(located.cause.kind) ||
      !python.reply_to("can_be_confined", {{"path", path_.string()}}).get<bool>())
    return std::nullopt;
  const auto [entry, is_new] =
      earlier_.try_emplace({located.first_backend, located.cause.kind, located.phase});
  if (is_new) entry->second = minimise(located);
  const std::optional<MinimisedCase>& least = entry->second;
  const auto outcome = least ? run(least->source, located.target) : std::nullopt;
  python.open_case(path_);
  // Changed code may differ for a reason of its own, so the user's must fail in a fresh process
  // too.
  Finding own = located;
  own.id = "own";
  const bool stands =
      outcome && is_like(outcome->finding, located) && confirm_failure(workers_, own, folder_);
  std::filesystem::remove_all(folder_);
  if (!stands || !least || !outcome) return std::nullopt;

  Finding finding = located;
  finding.subject = outcome->finding.value().subject;
  finding.evidence = outcome->finding.value().evidence;
  // An error says where it is raised, and a backend's first wrong node is no guess either.
  const bool is_dynamos = located.first_backend->kin.earlier_backends.empty();
  const bool has_own_line = located.origin && least->lines.contains(located.origin->line) &&
                            (located.cause.kind == Kind::error ||
                             (located.cause.op && !is_dynamos && located.phase == Phase::forward));
  if (least->guilty_line && !has_own_line) {
    finding.origin = Origin{path_.string(), static_cast<int64_t>(*least->guilty_line)};
    finding.cause.op.reset();
  }
  return finding;
}

}  // namespace stridefuzz
