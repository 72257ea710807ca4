#include "fuzz/store/finding_files.h"

#include "fuzz/os/files.h"
#include "oracle/repro/repro.h"
#include "program/text.h"

namespace stridefuzz {

std::string finding_path(const std::string& id, const std::string& name) {
  return "findings/" + id + "/" + name;
}

std::string pending_path(const std::string& job, bool is_scenario) {
  return "pending/" + job + std::string(is_scenario ? ".py" : kProgramExtension);
}

std::string unconfirmed_path(const std::string& id, std::string_view extension) {
  return "unconfirmed/" + id + std::string(extension);
}

void set_paths(Record& record, const Files& files) {
  const auto path_of = [&](const std::string& name) {
    return files.contains(name) ? finding_path(record.id, name) : OptionalText();
  };
  Record::Details& what = record.what;
  const bool is_own_witness = what.witness == what.repro;
  what.repro = path_of("repro.py").value_or(finding_path(record.id, "repro.sfz"));
  what.program = path_of("program.sfz");
  what.witness = is_own_witness ? what.repro : path_of("witness.py");
  what.cuda_repro = path_of("repro_cuda.py");
  what.issue = path_of("issue.md");
}

void write_files(const std::filesystem::path& folder, const std::string& id, const Files& files) {
  for (const auto& [name, text] : files) write_file(folder / finding_path(id, name), text);
  for (const char* name :
       {"repro.py", "repro.sfz", "repro_cuda.py", "program.sfz", "witness.py", "witness.sfz"}) {
    if (!files.contains(name)) std::filesystem::remove(folder / finding_path(id, name));
  }
  using Paths = std::vector<std::filesystem::path>;
  for (const auto& file :
       Paths(std::filesystem::directory_iterator(folder / finding_path(id)), {})) {
    if (file.string().ends_with(kTriggerEnding) && !files.contains(file.filename()))
      std::filesystem::remove(file);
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
