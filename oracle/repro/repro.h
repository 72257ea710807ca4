#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "oracle/witness/finding.h"

namespace stridefuzz {

inline constexpr int kReproFormatVersion = 1;

// A repro's last words while the bug is there. Exit code 1 alone could be any exception.
inline constexpr std::string_view kReproVerdict = "MISMATCH";

// What a repro's heading says, before the version,
inline constexpr std::string_view kReproMark = "stridefuzz repro ";
// and before the finding's id.
inline constexpr std::string_view kReproIdMark = ") Finding: ";

// Its second line begins with this, the version of PyTorch, " on ", the device and a full stop.
inline constexpr std::string_view kReproSeenMark = "# Seen with PyTorch ";

// A repro's exit code where something else goes wrong first. `git bisect run` skips on it.
inline constexpr int kReproCannotTell = 125;

// What a worker has been given, by the pipelines whose findings may depend on it.
struct Surroundings {
  Prerequisites of_all;
  Prerequisites of_inductor;
  Prerequisites of_cpp_kernels;
};
STRIDEFUZZ_JSON(Surroundings, of_all, of_inductor, of_cpp_kernels)

// Where a finding was made.
struct Environment {
  std::string torch_version;
  std::string device = "cpu";  // See program/device.h.
  std::chrono::milliseconds timeout{};
  int64_t memory_limit_mb = 0;
  std::string prelude;                // The source that defines a case file's custom operators.
  std::string imports;                // The source that does what --import does.
  std::vector<std::string> versions;  // Lines for a bug report.
  Surroundings surroundings;
  std::string own_package;  // The folder from which Python can import stridefuzz.
};

// A script that imports only torch and the standard library, and is also a case file.
std::string write_repro(const Finding& finding, const Environment& environment);

// The standard library's, and then PyTorch's.
std::string import_lines(std::set<std::string> imports);
// Takes those with which the source begins.
void move_imports(std::string& source, std::set<std::string>& imports);
// A scenario's repro without its heading, and the module that a worker runs it from.
std::string write_scenario_script(const Finding& finding, const Environment& environment);
std::string scenario_for_worker(const std::string& source);

// For a finding of a pipeline's simulator: the same on a real GPU. A case as it is written has
// none.
std::optional<std::string> write_cuda_repro(const Finding& finding, Environment environment);

// A test in the style of PyTorch's own, which passes once the bug is gone.
std::string write_regression_test(const Finding& finding, const Environment& environment);

// A repro for people, with none of the machinery by which a repro tells failures apart.
struct ShortScript {
  std::string text;
  // While the bug is there, it raises from this line on. 0: its process dies.
  size_t failing_line = 0;
  std::string control;  // If there is any: the same with eager on both sides, which must pass.
};
// Nothing for a user's case, a hang, and a bug that needs more than a few lines to show.
std::optional<ShortScript> write_short_script(const Finding& finding,
                                              const Environment& environment);
std::optional<ShortScript> write_short_scenario(const Finding& finding,
                                                const Environment& environment);

// What a bug report says besides the finding.
struct IssueContext {
  std::string collect_env;
  std::string passes_in;      // The release of a base that does not show it.
  bool is_generated = false;  // A fuzzer made its program, and no user did.
  // One that has failed in a fresh process, and what it printed there.
  std::string short_script;
  std::string short_log;
};

// A bug report in Markdown, under the headings of PyTorch's template for torch.compile.
std::string write_issue(const Finding& finding, const Environment& environment,
                        const IssueContext& context);

// Parts that every bug report has. The first two leave room for the person who files it.
inline constexpr std::string_view kIssueOpening =
    "### \U0001F41B Describe the bug\n\n"
    "<!-- In your own words: how you met this, and why it matters to you. PyTorch wants a person "
    "to "
    "stand behind each report, so read it and run it before you file it: "
    "https://github.com/pytorch/pytorch/blob/main/AI_POLICY.md -->\n\n";
inline constexpr std::string_view kIssueDuplicates =
    "Duplicates searched: <!-- What you looked for in the tracker, and what you found. -->\n\n";
// PyTorch keeps the label for what a fuzzer has generated, and compared at default tolerances.
inline constexpr std::string_view kIssueClosing =
    "Found by a fuzzer, stridefuzz. Label: `topic: fuzzer`.\n";
// `bisect` writes its answer after this.
inline constexpr std::string_view kIssueFirstRelease = "First release that fails: ";

// In a fence that is longer than any in the text, which may be a user's.
std::string fenced(const std::string& text, std::string_view language = "");

inline constexpr const char* kOperandsFileName = "operands.pt";

// A finding whose repro makes the step's one call, on the operands that the worker has saved.
Finding finding_on_saved_operands(const Run& step_run, const Mismatch& evidence,
                                  const Target& target);

}  // namespace stridefuzz
