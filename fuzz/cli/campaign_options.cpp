#include <random>

#include "fuzz/cli/options.h"
#include "fuzz/cli/shared_options.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"

// The command lines of run, submit, merge and report.
namespace stridefuzz {
namespace {

namespace po = boost::program_options;

constexpr uint64_t kMostShards = 1000;  // Slurm's default for MaxArraySize.

Policy read_policy(const Arguments& given) {
  Policy policy{.ops = read_ops(given)};
  if (given.has("forward-only")) policy.backward_percent = 0;
  if (const auto calls = given.number("calls", 1, policy.max_calls)) {
    policy.min_calls = policy.max_calls = policy.usual_max_calls = static_cast<int>(*calls);
  }
  return policy;
}

po::options_description run_options() {
  po::options_description options = setup_options();
  auto add = options.add_options();
  add("config", text("FILE"), "a campaign file with options; the command line overrides it");
  add("out", text("DIR"), "the campaign's folder (required); a run goes on from what is there");
  add("time", text("TIME"), "stop after this long (default: 60s, unless --programs is given)");
  add("programs", text("N"), "stop after this many programs");
  add("seed", text("N"), "the same seed gives the same programs (default: a random one)");
  add_known(options);
  add("ops", text("A[,B...]"), "use only these compute operators; views stay available");
  add("calls", text("N"), "calls in each program (default: from 1 to 30)");
  add("forward-only", "generate no backward");
  add("unguided", "take programs as they come, without regard to coverage");
  add("max-findings", text("N"), "stop once this run has made so many findings");
  add("bytes", po::value<Words>()->value_name("FILE...")->multitoken(),
      "make the programs from these libFuzzer inputs, and keep them");
  add("corpus", po::value<Words>()->value_name("PATH"),
      "also mutate excerpts of this model's case file, program or folder of programs");
  add("keep-programs", "also write every generated program to DIR/programs");
  return options;
}

std::string read_out(const Arguments& given, const std::string& command) {
  if (given.text("out").empty()) throw UsageError(command + " needs --out DIR");
  return given.text("out");
}

RunSettings read_run(const Arguments& given, const std::string& command) {
  RunSettings settings{.setup = read_setup(given),
                       .time = given.duration("time"),
                       .programs = given.number("programs", 1, UINT64_MAX),
                       .seed = given.number("seed", 0, UINT64_MAX).value_or(std::random_device()()),
                       .jobs = read_jobs(given),
                       .policy = read_policy(given),
                       .guided = !given.has("unguided"),
                       .max_findings = given.number("max-findings", 1, UINT64_MAX),
                       .out = read_out(given, command),
                       .known = read_known(given),
                       .keep_programs = given.has("keep-programs")};
  for (const std::string& path : given.paths("bytes")) {
    settings.byte_files.push_back(read_bytes(path));
    settings.programs = settings.byte_files.size();
    settings.keep_programs = true;
  }
  for (const std::string& path : given.paths("corpus")) settings.corpus.emplace_back(path);
  if (!settings.time && !settings.programs) settings.time = std::chrono::seconds(60);
  return settings;
}

}  // namespace

std::optional<RunSettings> parse_run(const Words& words) {
  po::options_description options = run_options();
  add_jobs(options);
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz run [OPTIONS] --out DIR

Generates programs, compares pipelines with eager, and writes one repro for each cause. In a folder
that has been used, it first tries the stored findings again. Exits 1 if one is new or has regressed.

  stridefuzz run --time 10m --out night
  stridefuzz run --config nightly.conf
  stridefuzz run --pipeline fake --ops roll,native_group_norm --programs 200 --out roll
)",
                                      options);
  return given ? std::optional(read_run(*given, "run")) : std::nullopt;
}

std::optional<SubmitSettings> parse_submit(const Words& words) {
  po::options_description options = run_options();
  auto add = options.add_options();
  add("jobs", text("N"), "workers, and cores, for each shard (default: 1)");
  add("shards", text("N"), "jobs in the array (required)");
  add("sbatch", po::value<Words>()->value_name("OPTION"),
      "pass this to sbatch, as in --sbatch=--partition=gpu; may be repeated");
  add("shard", text("I"), "run this shard here and now, as a job of the array does");
  const auto given =
      Arguments::parse(words, R"(Usage: stridefuzz submit [OPTIONS] --shards N --out DIR

Submits a campaign to Slurm: a job array of runs, each with a folder and seeds of its own, and a job
that merges them into DIR when they have ended. The options of run hold for each shard.

  stridefuzz submit --shards 16 --time 8h --out night --sbatch=--gpus=1
)",
                       options);
  if (!given) return std::nullopt;
  if (!given->has("shards")) throw UsageError("submit needs --shards N");
  const uint64_t shards = *given->number("shards", 1, kMostShards);
  SubmitSettings settings{read_run(*given, "submit"),
                          words,
                          shards,
                          given->number("shard", 0, shards - 1),
                          given->paths("sbatch"),
                          given->text("known")};
  if (!given->has("jobs")) settings.run.jobs = 1;
  return settings;
}

std::optional<MergeSettings> parse_merge(const Words& words) {
  po::options_description options("Options", 100);
  options.add_options()("out", text("DIR"), "the folder that is to hold them all (required)");
  add_known(options);
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz merge [OPTIONS] DIR... --out DIR

Adds campaign folders to another, with one finding for each cause, and writes its report. Merging
the same again changes nothing. Exits 1 if a finding is new or has regressed.

  stridefuzz merge host1 host2 --out night
)",
                                      options, /*takes_paths=*/true);
  if (!given) return std::nullopt;
  const Words folders = given->paths();
  if (folders.empty()) throw UsageError("merge needs a campaign's folder");
  return MergeSettings{
      {folders.begin(), folders.end()}, read_out(*given, "merge"), read_known(*given)};
}

std::optional<ReportSettings> parse_report(const Words& words) {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("html", text("FILE"), "where the page goes (default: DIR/report.html)");
  add("junit", text("FILE"), "the JUnit XML (default: DIR/junit.xml)");
  add("markdown", text("FILE"), "the summary for a CI job's page (default: DIR/report.md)");
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz report [OPTIONS] DIR

Writes what a campaign's last run has brought: one HTML file, JUnit XML and Markdown. The campaign
may still be running.

  stridefuzz report night
  stridefuzz report night --html /srv/www/stridefuzz.html
)",
                                      options, /*takes_paths=*/true);
  if (!given) return std::nullopt;
  if (given->paths().size() != 1) throw UsageError("report needs one campaign's folder");
  return ReportSettings{given->paths()[0], given->text("html"), given->text("junit"),
                        given->text("markdown")};
}

}  // namespace stridefuzz
