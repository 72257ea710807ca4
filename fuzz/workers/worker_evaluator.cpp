#include "fuzz/workers/worker_evaluator.h"

#include <fmt/format.h>

#include "program/device.h"
#include "program/operators.h"
#include "program/python.h"
#include "protocol/messages.h"

namespace stridefuzz {
namespace {

// One tensor under one binding, as _worker/operators/evaluator.py describes it.
struct Evaluated {
  TensorFacts facts;
  Geometry base;
  bool is_leaf = false;  // Its base is one, and requires grad.
  std::string operand;   // That it aliases.
};
STRIDEFUZZ_JSON(Evaluated, facts, base, is_leaf, operand)

using Rows = std::vector<std::vector<std::optional<Evaluated>>>;  // By binding and result.

// Nothing if it is unfit to build on.
std::optional<Value> value_from(const Rows& rows, size_t result, const std::string& name,
                                int64_t max_elements) {
  const TensorFacts& first = rows[0][result]->facts;
  const std::optional<DType> dtype = dtype_named(first.dtype);
  if (!dtype) return std::nullopt;
  Value value{.name = name,
              .dtype = *dtype,
              .shape = Shape(first.geometry.sizes.size()),
              .requires_grad = first.requires_grad,
              .positive = true,
              .writable = true,
              .layout = class_of(first.geometry)};
  for (size_t binding = 0; binding < rows.size(); ++binding) {
    if (!rows[binding][result]) return std::nullopt;
    const auto& [facts, base, is_leaf, operand] = *rows[binding][result];
    const Geometry& geometry = facts.geometry;
    if (facts.dtype != first.dtype || geometry.sizes.size() != value.shape.size() ||
        geometry.numel() > max_elements)
      return std::nullopt;
    for (size_t dim = 0; dim < value.shape.size(); ++dim)
      value.shape[dim].set(binding, geometry.sizes[dim]);
    value.writable = value.writable && !is_leaf && !may_overlap(base);
    value.overlaps = value.overlaps || may_overlap(geometry);
    if (value.storage.empty()) value.storage = operand;
    if (geometry.numel() == 0) continue;
    const auto [least, most] = facts.range.value_or(std::array<double, 2>{});
    value.positive = value.positive && least >= kLeastPositive;
    value.is_extreme = value.is_extreme || std::max(-least, most) > kLargestModerate;
  }
  return value;
}

}  // namespace

WorkerEvaluator::WorkerEvaluator(PythonRunner& runner)
    : runner_(runner), device_(tensor_device(runner.environment().device)) {}

Json WorkerEvaluator::evaluate(const Program& program, const std::string& source,
                               const std::string& name, const std::vector<std::string>& operands) {
  auto answer = runner_.inquire("evaluate", {{"source", source},
                                             {"bindings", program.bindings},
                                             {"restarts", name.empty()},
                                             {"name", name},
                                             {"operands", operands}});
  if (auto* reply = std::get_if<Json>(&answer)) return std::move(*reply);
  const Death& death = std::get<Death>(answer);
  Program so_far = program;
  if (!program.calls.empty()) note_complaint(program.calls.back().op, death.detail);
  for (const std::string& last : program.value_names()) so_far.outputs = {{last}};
  throw EagerDied{tidied(so_far), death};
}

void WorkerEvaluator::restart(const Program& program) {
  std::string source;
  for (const Input& input : program.inputs)
    source += fmt::format("{} = {}\n", input.name, input_expression(input, program, device_));
  for (const Call& call : program.calls) source += python_statement(call, device_);
  evaluate(program, source, "");
}

Value WorkerEvaluator::define_last_input(const Program& program) {
  const Input& input = program.inputs.back();
  const Json reply = evaluate(
      program, fmt::format("{} = {}\n", input.name, input_expression(input, program, device_)),
      input.name);
  Value unusable{.name = input.name, .is_extreme = true};
  if (!reply.contains("results") || input.number) return unusable;
  return value_from(reply.at("results"), 0, input.name, INT64_MAX).value_or(unusable);
}

std::optional<Evaluator::Results> WorkerEvaluator::run_last_call(const Program& program,
                                                                 int64_t max_elements) {
  const Call& call = program.calls.back();
  if (is_delimiter(call)) return std::nullopt;
  const std::string& name = call.results[0];
  const Json reply = evaluate(program, python_statement(call, device_), name, call.operands());
  if (reply.contains("complaint")) {
    note_complaint(call.op, reply.at("complaint"));
    return std::nullopt;
  }
  const Rows rows = reply.at("results");
  const size_t count = rows[0].size();
  if (count == 0 || std::ranges::any_of(rows, [&](const auto& x) { return x.size() != count; }))
    return std::nullopt;
  Results results{.unpacks = reply.at("unpacks")};
  for (size_t result = 0; result < count; ++result) {
    results.names.push_back(results.unpacks ? fmt::format("{}_{}", name, result) : name);
    if (!rows[0][result]) continue;
    std::optional<Value> value = value_from(rows, result, results.names.back(), max_elements);
    if (!value) return std::nullopt;
    results.tensors.push_back(*std::move(value));
  }
  return results;
}

// One that kills the worker is to be checked too.
bool WorkerEvaluator::backward_runs(const Program& program) {
  return std::ranges::none_of(runner_.run(tidied(program), Target::eager()).runs,
                              [](const Run& run) { return run.invalid.has_value(); });
}

void WorkerEvaluator::note_complaint(const std::string& op, const std::string& complaint) {
  const std::string line = complaint.substr(0, complaint.find('\n'));
  std::string wording = line;
  std::erase_if(wording, [](unsigned char c) { return std::isalpha(c) == 0; });
  ++complaints_[op].try_emplace(wording, Complaint{line}).first->second.times;
}

std::string WorkerEvaluator::usual_complaint(const std::string& op) const {
  const auto found = complaints_.find(op);
  if (found == complaints_.end()) return "";
  return std::ranges::max_element(found->second, {}, [](const auto& x) { return x.second.times; })
      ->second.example;
}

}  // namespace stridefuzz
