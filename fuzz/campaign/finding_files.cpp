#include "fuzz/campaign/finding_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "fuzz/os/files.h"
#include "fuzz/workers/workers.h"
#include "oracle/repro/repro.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

std::string program_text(Program program, const std::string& id, const Target& target) {
  program.expected = {{id, target.pipeline->name, /*is_accepted=*/false}};
  return to_text(program);
}

std::string_view repro_extension(const Finding& finding) {
  return finding.target.pipeline->is_in_engine() ? kProgramExtension : ".py";
}

std::string repro_text(const Finding& finding, const Setup& setup, const Environment& environment) {
  if (!finding.target.pipeline->is_in_engine()) return write_repro(finding, environment);
  return fmt::format("# {}.\n# stridefuzz replay {} repro{}\n{}", finding.title,
                     fmt::join(native_replay_options(setup, environment), " "), kProgramExtension,
                     program_text(finding.program, finding.id(), finding.target));
}

std::string finding_path(const std::string& id, const std::string& name) {
  return fmt::format("findings/{}/{}", id, name);
}

std::string operands_of(const Finding& finding) {
  std::ifstream file(finding.operands_file, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

std::string unconfirmed_path(const std::string& id, std::string_view extension) {
  return "unconfirmed/" + id + std::string(extension);
}

std::filesystem::path draft_repro(const std::filesystem::path& folder, const Finding& finding,
                                  const Setup& setup, const Environment& environment) {
  std::filesystem::path path = folder / unconfirmed_path(finding.id(), repro_extension(finding));
  write_file(path, repro_text(finding, setup, environment));
  if (!finding.operands_file.empty()) {
    write_file(path.parent_path() / kOperandsFileName, operands_of(finding));
  }
  return path;
}

Filed file_finding(const Finding& finding, const Setup& setup, const Environment& environment) {
  const std::string id = finding.id();
  Filed filed{describe(finding, environment.device)};
  Description& what = filed.what;
  const auto add = [&](const std::string& stem, std::string_view extension, std::string text) {
    const std::string name = stem + std::string(extension);
    filed.files[name] = std::move(text);
    return finding_path(id, name);
  };
  what.repro = add("repro", repro_extension(finding), repro_text(finding, setup, environment));
  if (!finding.operands_file.empty()) add(kOperandsFileName, "", operands_of(finding));
  if (finding.case_source.empty()) {
    what.program =
        add("program", kProgramExtension, program_text(finding.program, id, finding.target));
  }
  if (finding.witness) {
    what.witness = add("witness", ".py", write_repro(finding.as_witnessed(), environment));
    add("witness", kProgramExtension,
        program_text(finding.witness->program, id, finding.witness->target));
  } else if (finding.is_own_witness()) {
    what.witness = what.repro;
  }
  if (!finding.target.pipeline->is_in_engine()) {
    what.issue = add("issue", ".md", write_issue(finding, environment));
  }
  return filed;
}

void write_files(const std::filesystem::path& folder, const std::string& id, const Files& files) {
  for (const auto& [name, text] : files) write_file(folder / finding_path(id, name), text);
  for (const char* name : {"repro.py", "repro.sfz", "program.sfz", "witness.py", "witness.sfz"}) {
    if (!files.contains(name)) std::filesystem::remove(folder / finding_path(id, name));
  }
  std::filesystem::remove(folder / unconfirmed_path(id, ".py"));
  std::filesystem::remove(folder / unconfirmed_path(id, kProgramExtension));
  std::filesystem::remove(folder / "unconfirmed" / kOperandsFileName);
}

void restore_files(const std::filesystem::path& folder, const std::map<std::string, Files>& all) {
  for (const auto& [id, files] : all) {
    for (const auto& [name, text] : files) {
      const std::filesystem::path path = folder / finding_path(id, name);
      if (!std::filesystem::exists(path)) write_file(path, text);
    }
  }
}

}  // namespace stridefuzz
