#pragma once

#include "fuzz/cases/written_case.h"
#include "oracle/scenarios/users_case.h"

namespace stridefuzz {

// Minimises the Python of a case that fails only as it is written.
class CaseMinimiser {
 public:
  // The changed copies of the file are written to `folder`, which is removed after each use.
  CaseMinimiser(Workers& workers, const std::filesystem::path& path, std::filesystem::path folder,
                CompilerOptions options);

  // The finding with the least Python that shows it as its repro, and with the guilty statement as
  // its line where there is one. Nothing if the file cannot safely be changed.
  std::optional<Finding> minimised(const Finding& located);

 private:
  std::optional<WrittenCase::Outcome> run(const std::string& source, const Target& target);
  std::optional<MinimisedCase> minimise(const Finding& located);

  Workers& workers_;
  const std::filesystem::path path_;
  const std::filesystem::path folder_;
  const CompilerOptions options_;
  // Each later pipeline shows the bug of an earlier one again.
  std::map<std::tuple<const Pipeline*, Kind, Phase>, std::optional<MinimisedCase>> earlier_;
};

}  // namespace stridefuzz
