#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <iostream>

#include "fuzz/commands/commands.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"
#include "fuzz/os/paths.h"
#include "fuzz/os/process.h"
#include "fuzz/sources/seeds.h"
#include "fuzz/store/store.h"

namespace stridefuzz {
namespace {

namespace fs = std::filesystem;

// Whatever the user wrote reaches these as arguments, so nothing has to be quoted.
constexpr std::string_view kShardScript = R"(#!/bin/sh
# Arguments: a stridefuzz submit command. Findings are no failure of the job.
trap : TERM  # Slurm signals the campaign too, and is to wait for its summary.
"$@" --shard "$SLURM_ARRAY_TASK_ID"
code=$?
[ "$code" -le 1 ] || exit "$code"
)";

constexpr std::string_view kMergeScript = R"(#!/bin/sh
# Arguments: the folder of the shards, their number, and a stridefuzz merge command.
shards=$1 count=$2
shift 2
for shard in $(seq 0 $((count - 1))); do
  if [ -e "$shards/$shard/campaign.db" ]; then
    set -- "$@" "$shards/$shard"
  else
    echo "shard $shard never started" >&2
  fi
done
exec "$@"
)";

constexpr std::chrono::minutes kTimeMargin{10};
constexpr int64_t kOwnMegabytes = 1024;  // Besides the workers.

// Returns the job's id. The user's options come after the defaults, and so override them.
std::string sbatch(Command options, const Command& users_options, const Command& script) {
  options.insert(options.end(), users_options.begin(), users_options.end());
  options.insert(options.begin(), {"sbatch", "--parsable", "--open-mode=append"});
  options.insert(options.end(), script.begin(), script.end());
  const Transcript said = run_to_end(options, std::chrono::minutes(5));
  if (said.ending != "exit code 0" || said.lines.empty()) {
    throw EnvironmentError(
        fmt::format("sbatch failed, with {}: {}", said.ending, fmt::join(said.lines, " ")));
  }
  return said.lines.back().substr(0, said.lines.back().find(';'));
}

std::string log_option(const fs::path& folder, std::string_view name) {
  return fmt::format("--output={}/{}.log", boost::replace_all_copy(folder.string(), "%", "%%"),
                     name);
}

std::string time_option(std::chrono::milliseconds time) {
  return fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(time).count());
}

// Options come as --name=value, -Xvalue, or with the value as the next word.
bool is_one_of(const std::string& word, std::initializer_list<std::string_view> names) {
  const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
  return std::ranges::count(names, name) > 0;
}

// Those that say whose job it is, and where. The rest are about the shards: their GPUs, their
// number, their time and what they wait for.
Command shared_with_merge(const Command& options) {
  Command shared;
  bool is_shared = false;
  for (const std::string& word : options) {
    if (word.starts_with('-')) {
      is_shared = is_one_of(word, {"--account", "-A", "--partition", "-p", "--qos", "-q",
                                   "--clusters", "-M", "--chdir", "-D", "--reservation", "--export",
                                   "--wckey", "--comment", "--mail-user", "--mail-type"});
    }
    if (is_shared) shared.push_back(word);
  }
  return shared;
}

// A cluster that does not count memory says that each node has 1 MB, and refuses any request.
bool has_node_with(int64_t megabytes) try {
  const Transcript said =
      run_to_end({"sinfo", "--noheader", "--exact", "--format=%m"}, std::chrono::minutes(1));
  return said.ending != "exit code 0" || std::ranges::any_of(said.lines, [&](const std::string& x) {
           return std::strtoll(x.c_str(), nullptr, 10) >= megabytes;
         });
} catch (const EnvironmentError&) {
  return true;
}

// sbatch refuses two ways to ask for memory.
void ask_for_memory(Command& options, const Command& users_options, int64_t megabytes) {
  const auto asks = [](const std::string& word) {
    return is_one_of(word, {"--mem", "--mem-per-cpu", "--mem-per-gpu"});
  };
  if (std::ranges::none_of(users_options, asks) && has_node_with(megabytes))
    options.push_back(fmt::format("--mem={}M", megabytes));
}

int run_shard(RunSettings settings, uint64_t shard) {
  // Seeds below 2^32, which all random ones are, give shards that share none.
  settings.seed += shard << 32;
  settings.out /= fs::path("shards") / std::to_string(shard);
  return run(settings);
}

// An interpreter, an import, a backend or a corpus that is wrong would fail only in the queue.
void refuse_what_a_shard_would(const RunSettings& run) {
  Setup setup = run.setup;
  setup.device = "cpu";  // A login node seldom has a GPU.
  const Workers start_as_they_will(setup);
  read_seeds(run.corpus, setup);
}

}  // namespace

int submit(const SubmitSettings& settings) {
  const RunSettings& run = settings.run;
  if (settings.shard) return run_shard(run, *settings.shard);

  refuse_what_a_shard_would(run);
  const fs::path out = fs::absolute(run.out);
  { const Store refuses_now_what_the_merge_would(out, Store::Access::write); }
  const fs::path home = out / "slurm";
  write_file(home / "shard.sh", kShardScript);
  write_file(home / "merge.sh", kMergeScript);
  const std::string binary = own_folder() / "stridefuzz";

  Command shard{home / "shard.sh", binary, "submit"};
  shard.insert(shard.end(), settings.words.begin(), settings.words.end());
  Command options{"--job-name=stridefuzz", fmt::format("--array=0-{}", settings.shards - 1),
                  "--requeue", fmt::format("--cpus-per-task={}", run.jobs),
                  log_option(home, "shard-%a")};
  if (run.time) options.push_back(time_option(*run.time + *run.time / 10 + kTimeMargin));
  ask_for_memory(options, settings.sbatch_options,
                 run.jobs * run.setup.limits.memory_mb + kOwnMegabytes);
  const std::string array = sbatch(options, settings.sbatch_options, shard);
  std::cout << fmt::format("Submitted {} shards as job {}", settings.shards, array) << std::endl;

  Command merge{
      home / "merge.sh",      out / "shards", std::to_string(settings.shards), binary, "merge", out,
      "--out=" + out.string()};
  if (!settings.known_path.empty()) merge.push_back("--known=" + settings.known_path);
  Command for_merge = shared_with_merge(settings.sbatch_options);
  std::ranges::copy(settings.merge_options, std::back_inserter(for_merge));
  options = {"--job-name=stridefuzz-merge", "--dependency=afterany:" + array,
             log_option(home, "merge"), time_option(kTimeMargin)};
  ask_for_memory(options, for_merge, 2 * kOwnMegabytes);
  const std::string last = sbatch(options, for_merge, merge);
  std::cout << fmt::format("Submitted the merge as job {}\nThe report will be {}\n", last,
                           (run.out / "report.html").string());
  return kExitNothingNew;
}

}  // namespace stridefuzz
