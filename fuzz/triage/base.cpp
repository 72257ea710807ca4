#include "fuzz/triage/base.h"

#include <fmt/format.h>

namespace stridefuzz {
namespace {

Kind class_of(Kind kind) { return kind == Kind::offset ? Kind::stride : kind; }

// A fix changes which function an operator's rule is, so that is not compared.
bool is_same_fault(const Hit& hit, const Hit& other) {
  const auto site_of = [](const Hit& x) {
    return x.cause.op || !x.evidence ? std::nullopt : x.evidence->site;
  };
  return hit.cause.op == other.cause.op && class_of(hit.cause.kind) == class_of(other.cause.kind) &&
         hit.cause.signature == other.cause.signature && hit.call == other.call &&
         hit.phase == other.phase && hit.target.pipeline == other.target.pipeline &&
         site_of(hit) == site_of(other);
}

std::optional<Cause> cause_among(const std::vector<Hit>& hits, const Hit& hit) {
  const auto same = std::ranges::find_if(hits, [&](const Hit& x) { return is_same_fault(hit, x); });
  return same == hits.end() ? std::nullopt : std::optional(same->cause);
}

}  // namespace

std::optional<std::string> compare_with_base(Workers& workers, Verdict& verdict,
                                             const Program& program, const Target& target) {
  using enum Verdict::Status;
  const bool has_stopped = verdict.status == invalid || verdict.status == refused;
  if (workers.base() == nullptr || (verdict.hits.empty() && !has_stopped)) return std::nullopt;
  const Verdict base = judge(*workers.base(), program, target);
  // An old wrong layout may get the blame for harm that is new.
  if (!verdict.shows_harm || base.shows_harm) {
    for (Hit& hit : verdict.hits) hit.in_base = cause_among(base.hits, hit);
  }
  if (!has_stopped || !base.is_compared() || !base.hits.empty()) return std::nullopt;
  return fmt::format("the base runs it, but here {} says {}",
                     verdict.status == invalid ? "eager" : target.label(),
                     verdict.exempted.empty() ? "" : verdict.exempted.back().message);
}

bool base_shows(Workers& workers, const Hit& hit) {
  return workers.base() != nullptr &&
         cause_among(judge(*workers.base(), hit.program, hit.target).hits, hit);
}

bool may_be_verified(const RunSettings& settings, const Cause& cause, bool is_settled) {
  if (!settings.verified) return false;
  const Cause& verified = *settings.verified;
  if (class_of(cause.kind) != class_of(verified.kind) || cause.context != verified.context ||
      cause.in_meta_kernel != verified.in_meta_kernel)
    return false;
  if (!cause.op && !is_settled) return true;
  if (!cause.op || !verified.op) return cause.op == verified.op && cause.needs == verified.needs;
  const auto is_mechanism = [](const Cause& x) {
    return x.shared && std::holds_alternative<Mechanism>(*x.shared);
  };
  if (is_mechanism(cause) || is_mechanism(verified)) return cause.shared == verified.shared;
  const auto stem_of = [](const std::string& op) {
    return op.substr(0, op.find_last_not_of('_', op.rfind('.') - 1) + 1);
  };
  return stem_of(*cause.op) == stem_of(*verified.op) ||
         (cause.shared && cause.shared == verified.shared);
}

}  // namespace stridefuzz
