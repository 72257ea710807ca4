#include "fuzz/finding_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fuzz/files.h"
#include "fuzz/workers.h"
#include "oracle/issue.h"
#include "oracle/saved_step.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

std::string program_text(Program program, const std::string& id, const Target& target) {
  program.expected = {{id, target.pipeline->name, /*is_accepted=*/false}};
  return to_text(program);
}

std::string_view repro_extension(const Finding& finding) {
  return finding.target.is("native") ? kProgramExtension : ".py";
}

std::string repro_text(const Finding& finding, const Setup& setup, const Environment& environment) {
  if (!finding.target.is("native")) return write_repro(finding, environment);
  return fmt::format("# {}.\n# stridefuzz replay {} repro{}\n{}", finding.title,
                     fmt::join(native_replay_options(setup, environment), " "), kProgramExtension,
                     program_text(finding.program, finding.id(), finding.target));
}

void copy_operands(const Finding& finding, const std::filesystem::path& repro) {
  if (finding.operands_file.empty()) return;
  std::filesystem::copy_file(finding.operands_file, repro.parent_path() / kOperandsFileName,
                             std::filesystem::copy_options::overwrite_existing);
}

}  // namespace

std::string unconfirmed_path(const std::string& id, std::string_view extension) {
  return "unconfirmed/" + id + std::string(extension);
}

std::filesystem::path draft_repro(const std::filesystem::path& folder, const Finding& finding,
                                  const Setup& setup, const Environment& environment) {
  std::filesystem::path path = folder / unconfirmed_path(finding.id(), repro_extension(finding));
  write_file(path, repro_text(finding, setup, environment));
  copy_operands(finding, path);
  return path;
}

Reported write_finding(const std::filesystem::path& folder, const Finding& finding,
                       const Setup& setup, const Environment& environment) {
  const std::string id = finding.id();
  const auto write = [&](std::string_view stem, std::string_view extension,
                         const std::string& text) {
    std::string path = fmt::format("findings/{}/{}{}", id, stem, extension);
    write_file(folder / path, text);
    return path;
  };
  Reported reported{
      finding, write("repro", repro_extension(finding), repro_text(finding, setup, environment))};
  copy_operands(finding, folder / reported.repro);
  if (finding.case_source.empty()) {
    reported.program =
        write("program", kProgramExtension, program_text(finding.program, id, finding.target));
  }
  if (finding.witness) {
    reported.witness = write("witness", ".py", write_repro(finding.as_witnessed(), environment));
    write("witness", kProgramExtension,
          program_text(finding.witness->program, id, finding.witness->target));
  } else if (finding.is_own_witness()) {
    reported.witness = reported.repro;
  }
  if (!finding.target.is("native")) {
    reported.issue = write("issue", ".md", write_issue(finding, environment));
  }
  std::filesystem::remove(folder / unconfirmed_path(id, ".py"));
  std::filesystem::remove(folder / unconfirmed_path(id, kProgramExtension));
  std::filesystem::remove(folder / "unconfirmed" / kOperandsFileName);
  return reported;
}

}  // namespace stridefuzz
