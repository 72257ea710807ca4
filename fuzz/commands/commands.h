#pragma once

#include "fuzz/campaign/replay.h"
#include "fuzz/ledger/settings.h"
#include "fuzz/report/report.h"

// Each command returns the exit code. It is in the file of its name, and `report` is with `merge`.
namespace stridefuzz {

struct SubmitSettings {
  RunSettings run;
  std::vector<std::string> words;  // The command line, for each shard to read again.
  uint64_t shards = 0;
  std::optional<uint64_t> shard;  // Set in a shard.
  std::vector<std::string> sbatch_options;
  std::string known_path;
  std::vector<std::string> merge_options;
};

struct MergeSettings {
  std::vector<std::filesystem::path> folders;
  std::filesystem::path out;
  KnownFindings known;
};

struct SweepSettings {
  RunSettings run;
  std::vector<std::string> ops;  // Schema names; none means all.
  uint64_t samples = 0;          // Calls for each operator and layout class.
};

struct CheckSettings {
  RunSettings run;
  std::vector<std::filesystem::path> files;
  std::optional<bool> varies;      // If not given: for models and custom operators.
  bool insists_on_shapes = false;  // --shapes was given.
};

struct WatchSettings {
  RunSettings run;
  Command command;   // None if a Python process has started us to watch itself.
  double share = 0;  // Of the command's time, which checks may take.
  Target package_target;
  bool names_python = false;
};

struct BisectSettings {
  ReplaySettings replay;  // With one path. The interpreter is each of these in turn:
  std::vector<std::string> pythons;
};

struct VerifySettings {
  RunSettings run;
  std::filesystem::path path;
};

int run(const RunSettings& settings);
int sweep(const SweepSettings& settings);
int check(const CheckSettings& settings);
int watch(WatchSettings settings);
int replay(const ReplaySettings& settings);
int bisect(const BisectSettings& settings);
int verify(VerifySettings settings);
int submit(const SubmitSettings& settings);
int merge(const MergeSettings& settings);
int report(const ReportSettings& settings);
int doctor(const Setup& setup);
int ops(Setup setup, bool lists_missing);
int op_laws();
// `mock`. The command takes the place of this process.
int on_mock_gpu(Command command);

}  // namespace stridefuzz
