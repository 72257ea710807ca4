#include "oracle/repro/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "program/text.h"

namespace stridefuzz {
namespace {

// The fence is longer than any in the text, which may be a user's.
std::string fenced(const std::string& text, std::string_view language = "") {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}\n{2}{3}{0}\n\n", fence, language, text,
                     text.ends_with('\n') ? "" : "\n");
}

std::string text_of(const Place& place) {
  return fmt::format("{}:{} ({})", place.file, place.line, place.function);
}

std::string outcome_of(const Mismatch& evidence, const Target& target) {
  std::string text = fmt::format("expected (eager): {}\nactual ({}): {}\n", evidence.eager,
                                 target.label(), evidence.traced);
  if (evidence.exact) text += fmt::format("float64 baseline: {:.6g}\n", *evidence.exact);
  if (evidence.raised_at) text += fmt::format("raised at {}\n", text_of(*evidence.raised_at));
  return text;
}

std::string facts_about(const Finding& finding) {
  std::string text = fmt::format("first stage that diverges: {}\n", finding.stage);
  if (finding.origin) text += fmt::format("called at: {}\n", to_text(*finding.origin));
  if (finding.rule) text += fmt::format("rule: {}\n", text_of(*finding.rule));
  if (const auto pass = finding.pass()) text += fmt::format("gone without: {}\n", *pass);
  if (!finding.program.options.empty())
    text += fmt::format("needs the options: {}\n", to_text(finding.program.options));
  if (!finding.condition.empty()) text += fmt::format("fails when: {}\n", finding.condition);
  text += fmt::format("first torch.compile backend that fails: {}\n",
                      finding.first_backend ? finding.first_backend->backend : "none found");
  if (finding.flaky) {
    text += fmt::format("flaky: it failed in {} of {} fresh processes\n", finding.flaky->failures,
                        finding.flaky->tries);
  }
  return text;
}

}  // namespace

std::string write_issue(const Finding& finding, const Environment& environment) {
  std::string text = fmt::format("# `{}\n\n### \U0001F41B Describe the bug\n\n",
                                 std::string(finding.title).insert(finding.title.find(": "), "`"));
  text += fenced(outcome_of(finding.evidence, finding.target) + facts_about(finding));
  if (finding.evidence.kind == Kind::value) {
    text +=
        "The values are those of the element that is furthest off. The difference is beyond the "
        "default tolerances, and beyond what rounding does to a float64 run on the same random "
        "inputs.\n\n";
  }
  if (finding.rests_on_caveat()) {
    text +=
        "The harm shows only to a program that observes an intermediate's layout, which PyTorch "
        "documents as a caveat of `torch.compile`.\n\n";
  }
  if (environment.device == kMockDevice) {
    text +=
        "**This is simulated: no GPU has run it.** PyTorch's CUDA build ran on a mock driver, "
        "whose kernels do nothing. Please confirm it on a GPU before you file it.\n\n";
  } else if (finding.is_simulated) {
    text +=
        "**This is simulated: no GPU has run it.** Inductor lowered for an H100, and Triton's "
        "interpreter ran the kernels. Please confirm it on a GPU before you file it.\n\n";
  }
  if (!finding.case_source.empty()) {
    text +=
        "No smaller program on random data has shown this, so the repro runs on the original "
        "weights and inputs, which may be in files that it names.\n\n";
  }
  text += "This exits 1 while the bug is there:\n\n" +
          fenced(write_cuda_repro(finding, environment).value_or(write_repro(finding, environment)),
                 "python");
  if (finding.witness) {
    text +=
        fmt::format("Under plain `torch.compile`, it does harm on {}:\n\n", finding.witness->words);
    text += fenced(write_repro(finding.as_witnessed(), environment), "python");
  }
  text += "### Error logs\n\n";
  text += fenced(finding.witness ? outcome_of(finding.witness->evidence, finding.witness->target)
                                 : outcome_of(finding.evidence, finding.target));
  text += "### Versions\n\n" + fenced(fmt::format("{}", fmt::join(environment.versions, "\n")));
  return text + "Found by a fuzzer, stridefuzz. Label: `topic: fuzzer`.\n";
}

}  // namespace stridefuzz
