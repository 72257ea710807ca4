#include "oracle/repro/repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "program/text.h"

namespace stridefuzz {
namespace {

std::string text_of(const Place& place) {
  return fmt::format("{}:{} ({})", place.file, place.line, place.function);
}

// Where eager is at fault, so is its run in float64, which has the same layouts and formulas.
std::string outcome_of(const Mismatch& evidence, const Target& target, bool is_eager_wrong) {
  const bool is_swapped = is_eager_wrong && !target.is_eager();
  std::string text =
      is_swapped ? fmt::format("expected ({}): {}\nactual (eager): {}\n",
                               target.pipeline->words.subject, evidence.traced, evidence.eager)
                 : fmt::format("expected (eager): {}\nactual ({}): {}\n", evidence.eager,
                               target.label(), evidence.traced);
  if (evidence.exact && !is_eager_wrong)
    text +=
        fmt::format("float64 baseline: {:.{}g}\n", *evidence.exact, evidence.is_slight ? 15 : 6);
  if (evidence.raised_at) text += fmt::format("raised at {}\n", text_of(*evidence.raised_at));
  return text;
}

std::string facts_about(const Finding& finding) {
  std::string text = fmt::format("first stage that diverges: {}\n", finding.stage);
  if (finding.origin) text += fmt::format("called at: {}\n", to_text(*finding.origin));
  if (finding.rule) text += fmt::format("rule: {}\n", text_of(*finding.rule));
  if (const auto pass = finding.pass()) text += fmt::format("gone without: {}\n", *pass);
  if (!finding.subject.outline().options.empty())
    text += fmt::format("needs the options: {}\n", to_text(finding.subject.outline().options));
  if (finding.laws) text += fmt::format("layout: {}\n", finding.laws->note);
  if (!finding.condition.empty()) text += fmt::format("fails when: {}\n", finding.condition);
  text += fmt::format("first torch.compile backend that fails: {}\n",
                      finding.first_backend ? finding.first_backend->code.backend : "none found");
  if (finding.flaky) {
    text += fmt::format("flaky: it failed in {} of {} fresh processes\n", finding.flaky->failures,
                        finding.flaky->tries);
  }
  return text;
}

}  // namespace

std::string fenced(const std::string& text, std::string_view language) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}\n{2}{3}{0}\n\n", fence, language, text,
                     text.ends_with('\n') ? "" : "\n");
}

std::string write_issue(const Finding& finding, const Environment& environment,
                        const IssueContext& context) {
  // The template asks for one script, so it gets the most ordinary one.
  const Finding shown = finding.witness ? finding.as_witnessed() : finding;
  std::string text =
      fmt::format("# `{}\n\n{}", std::string(finding.title).insert(finding.title.find(": "), "`"),
                  kIssueOpening);
  text += fenced(outcome_of(finding.evidence, finding.target, finding.is_eagers_fault) +
                 facts_about(finding));
  if (finding.is_eagers_fault) text += "**It is eager that is wrong here.**\n\n";
  const bool is_scenario = finding.subject.is_scenario();
  if (finding.evidence.kind == Kind::value && !is_scenario)
    text += "The values are those of the element that is furthest off. ";
  const bool has_own_tolerance =
      shown.evidence.kind == Kind::value && !shown.form.has_default_tolerances &&
      shown.evidence.tolerance > 0 && !(is_scenario && !context.short_script.empty());
  if (has_own_tolerance) {
    text += "The script has a tolerance of its own, which allows for rounding.";
  } else if (shown.form.has_default_tolerances) {
    text +=
        "The difference is beyond the default tolerances of `assert_close`, and beyond what "
        "rounding explains beside a float64 baseline.";
  }
  if (shown.evidence.is_slight) {
    text +=
        " The difference is more than rounding, but it is within the default tolerances of "
        "`assert_close`, "
        "which PyTorch asks a fuzzer's report to exceed.";
  }
  if (finding.evidence.kind == Kind::value || shown.evidence.kind == Kind::value) text += "\n\n";
  if (finding.rests_on_caveat()) {
    text +=
        "The harm shows only to code that relies on a layout, or on what is a view. The docstrings "
        "of "
        "`reshape`, `expand` and `as_strided` warn against that.\n\n";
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
  if (finding.subject.is_case() && !is_scenario) {
    text +=
        "No smaller program on random data has shown this, so the repro runs on the original "
        "weights and inputs, which may be in files that it names.\n\n";
  }
  if (finding.witness && is_metadata(finding.cause.kind))
    text += fmt::format("Under {}, it does harm on {}. ", shown.target.pipeline->words.subject,
                        finding.witness->words);
  const bool is_short = !context.short_script.empty();
  text +=
      "This fails while the bug is there:\n\n" +
      fenced(is_short
                 ? context.short_script
                 : write_cuda_repro(shown, environment).value_or(write_repro(shown, environment)),
             "python");
  text += fmt::format("{}{}\n\n{}", kIssueFirstRelease,
                      context.passes_in.empty()
                          ? "not known."
                          : "one after " + context.passes_in + ", in which it passes.",
                      kIssueDuplicates);
  const std::string& log = is_short ? context.short_log : shown.form.log;
  text +=
      "### Error logs\n\n" +
      fenced(log.empty() ? outcome_of(shown.evidence, shown.target, finding.is_eagers_fault) : log);
  text += "### Versions\n\n" + fenced(context.collect_env.empty()
                                          ? fmt::format("{}", fmt::join(environment.versions, "\n"))
                                          : context.collect_env);
  if (!context.is_generated) return text + "Found with stridefuzz.\n";
  const bool meets_rules = !has_own_tolerance && !shown.evidence.is_slight;
  return text + std::string(meets_rules ? kIssueClosing : "Found by a fuzzer, stridefuzz.\n");
}

}  // namespace stridefuzz
