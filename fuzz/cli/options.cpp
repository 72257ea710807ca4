#include "fuzz/cli/options.h"

#include "fuzz/cli/shared_options.h"
#include "fuzz/os/errors.h"
#include "fuzz/os/files.h"

namespace stridefuzz {
namespace {

namespace po = boost::program_options;

std::filesystem::path new_temporary_folder() {
  std::string path = std::filesystem::temp_directory_path() / "stridefuzz-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw EnvironmentError("cannot make a folder like " + path);
  return path;
}

}  // namespace

std::optional<SweepSettings> parse_sweep(const Words& words) {
  po::options_description options = setup_options("fake", "static");
  auto add = options.add_options();
  add("out", text("DIR"), "the folder for sweep.tsv, summary.json and the repros (required)");
  add("ops", text("A[,B...]"), "sweep only these operators");
  add("samples", text("N"), "calls for each operator and layout class (default: 4)");
  add("seed", text("N"), "the same seed gives the same calls (default: 0)");
  add_jobs(options);
  add_known(options);
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz sweep [OPTIONS] --out DIR

Tries every operator on every class of layout, forward and backward, and prints the rows of that
matrix in which a pipeline differs from eager.

  stridefuzz sweep --out sweep
  stridefuzz sweep --pipeline fake,decomp --ops roll,copysign --out two
)",
                                      options);
  if (!given) return std::nullopt;
  SweepSettings settings{.run = {.command = "sweep",
                                 .continues = false,
                                 .setup = read_setup(*given, {"fake"}, "static"),
                                 .seed = given->number("seed", 0, UINT64_MAX).value_or(0),
                                 .jobs = read_jobs(*given),
                                 .out = given->text("out"),
                                 .known = read_known(*given)},
                         .ops = read_ops(*given),
                         .samples = given->number("samples", 1, 1000).value_or(4)};
  if (settings.run.out.empty()) throw UsageError("sweep needs --out DIR");
  return settings;
}

std::optional<CheckSettings> parse_check(const Words& words) {
  po::options_description options =
      setup_options("all but native", "both if there are several bindings");
  options.add_options()("out", text("DIR"),
                        "the folder for summary.json and the repros (default: a temporary one)")(
      "vary", text("yes|no"),
      "also try other layouts and sizes (default: for models and custom operators)");
  add_known(options);
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz check [OPTIONS] FILE.py...

Runs case files, which define program() and make_inputs(), and writes a minimal repro for each cause
of a difference from eager. A case file is code, and is run.

  stridefuzz check model_part.py
  stridefuzz check model_part.py --pipeline inductor --out found
)",
                                      options, /*takes_paths=*/true);
  if (!given) return std::nullopt;
  Words usual_pipelines;
  for (const Pipeline& pipeline : pipelines()) {
    if (!pipeline.is_in_engine()) usual_pipelines.push_back(pipeline.name);
  }
  CheckSettings settings{.run = {.command = "check",
                                 .continues = false,
                                 .setup = read_setup(*given, usual_pipelines),
                                 .guesses_causes = false,
                                 .out = given->text("out"),
                                 .known = read_known(*given)},
                         .insists_on_shapes = given->has("shapes")};
  if (given->has("vary")) {
    settings.varies = given->text("vary") == "yes";
    if (!*settings.varies && given->text("vary") != "no") given->refuse("vary", "yes or no");
  }
  for (const std::string& path : given->paths()) {
    if (std::filesystem::path(path).extension() != ".py") {
      throw UsageError(path + ": check reads Python case files; for a program file, use replay");
    }
    read_bytes(path);  // Refuses one that is missing or too large, before PyTorch is started.
    settings.files.emplace_back(path);
  }
  if (settings.files.empty()) throw UsageError("check needs a case file");
  if (settings.run.out.empty()) settings.run.out = new_temporary_folder();
  return settings;
}

std::optional<ReplaySettings> parse_replay(const Words& words) {
  po::options_description options = setup_options("those that a program names, or else all");
  add_known(options);
  options.add_options()("junit", text("FILE"), "also write the verdicts as JUnit XML");
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz replay [OPTIONS] PATH...

Runs programs, repros, or the folders that hold them, and says of each whether it still fails, is
fixed, has regressed or fails differently. Exits 1 if one shows a finding that is not known.

  stridefuzz replay corpus
  stridefuzz replay night --python ~/nightly/bin/python
)",
                                      options, /*takes_paths=*/true);
  if (!given) return std::nullopt;
  const Words paths = given->paths();
  if (paths.empty()) throw UsageError("replay needs a program file or a folder");
  return ReplaySettings{read_setup(*given),
                        {paths.begin(), paths.end()},
                        read_known(*given),
                        given->has("pipeline"),
                        given->text("junit")};
}

std::optional<BisectSettings> parse_bisect(const Words& words) {
  const auto given = Arguments::parse(
      words, R"(Usage: stridefuzz bisect [OPTIONS] PATH --python EXE --python EXE...

Replays one finding, repro or program in each interpreter, and names the first release that is bad
and the first that is fixed. Exits 1 if the latest is bad.

  stridefuzz bisect night/findings/roll-stride --python 2.4/bin/python --python 2.8/bin/python
)",
      setup_options("those that it names, or else all"), /*takes_paths=*/true);
  if (!given) return std::nullopt;
  if (given->paths().size() != 1) throw UsageError("bisect needs one finding, repro or program");
  if (given->paths("python").size() < 2) throw UsageError("bisect needs --python at least twice");
  return BisectSettings{{.setup = read_setup(*given, {}, "both", /*takes_several_pythons=*/true),
                         .paths = {given->paths()[0]},
                         .has_chosen_pipelines = given->has("pipeline")},
                        given->paths("python")};
}

std::optional<TraceSettings> parse_trace(const Words& words) {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("device", text("D"), "cpu or cuda (default: cuda where there is one)");
  add("fault", text("F[,F...]"), "switch on defects, as for run");
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz trace [OPTIONS] FILE

Prints a program's native graph after each pass, with symbolic sizes and strides.

  stridefuzz trace corpus/symbolic_shapes.sfz
)",
                                      options, /*takes_paths=*/true);
  if (!given) return std::nullopt;
  if (given->paths().size() != 1) throw UsageError("trace needs one program file");
  return TraceSettings{read_setup(*given), given->paths()[0]};
}

std::optional<Setup> parse_doctor(const Words& words) {
  const auto given = Arguments::parse(words, R"(Usage: stridefuzz doctor [OPTIONS]

Says what it finds: PyTorch, CUDA, the compiler, and which pipelines can run.

  stridefuzz doctor --python ~/nightly/bin/python
)",
                                      setup_options());
  return given ? std::optional(read_setup(*given)) : std::nullopt;
}

bool parse_ops(const Words& words) {
  return Arguments::parse(words,
                          "Usage: stridefuzz ops\n\nLists the operators that `run` can emit.\n\n  "
                          "stridefuzz ops | grep pool\n",
                          po::options_description("Options"))
      .has_value();
}

}  // namespace stridefuzz
