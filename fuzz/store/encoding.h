#pragma once

#include "fuzz/store/contents.h"

// The JSON that the store, summary.json and the report have in common. Its names are released.
namespace stridefuzz {

STRIDEFUZZ_JSON(FailureRate, failures, tries)
STRIDEFUZZ_JSON(MinimisingCost, checks, seconds)
STRIDEFUZZ_JSON(PipelineTally, compared, refused, skipped, calls, outputs, unjudged_outputs, trials,
                kernels)
STRIDEFUZZ_JSON(NotCompared, count, example, message)
STRIDEFUZZ_JSON(MetAgain, link, note, hits)
STRIDEFUZZ_JSON(CodeReport::File, lines, reached, branches, never_called)
STRIDEFUZZ_JSON(CodeReport, files, patterns_applied, patterns_not_applied, kernel_shapes)
STRIDEFUZZ_JSON(SourceTally, programs, cpu_seconds, hits, bugs)
STRIDEFUZZ_JSON(TimeSpent, generating, checking, triage, retests)
STRIDEFUZZ_JSON(Totals, programs, valid, nodes, unrepeatable, cpu_seconds, known_seconds, pipelines,
                time_spent)

void to_json(Json& to, const NamedLayout& layout);
void from_json(const Json& from, NamedLayout& layout);
STRIDEFUZZ_JSON(Record::Details, title, pipeline, dynamic, phase, kind, op, ops, expected, actual,
                repro, program, witness, issue, caveat, severity, stage, rule, raised_at, condition,
                first_backend, flaky, minimising, device, inputs, results, message, when, merged,
                cuda_repro, simulated, options, pass, source, workaround, reach, eager_at_fault,
                law, rule_law, law_note, location, triggers, kernel, step, priority,
                priority_reason)
STRIDEFUZZ_JSON(ScenarioRecipe, seed, number, turn)
STRIDEFUZZ_JSON(StoredJob, symptom, pipeline, dynamic, kind, program, source, origin, finding,
                seen_at, scenario, is_in_kernel)

void to_json(Json& to, const Counts& counts);
void from_json(const Json& from, Counts& counts);

// An entry of summary.json.
Json summary_entry(const Record& record, int64_t round);

}  // namespace stridefuzz
