#include "fuzz/workers/worker_evaluator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fuzz/os/errors.h"
#include "generators/stand_ins.h"
#include "program/device.h"
#include "program/operators.h"
#include "program/python.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// Each reads back as the same double, which JSON cannot promise of NaN and infinities.
std::vector<std::string> spelled_exactly(const Args& numbers) {
  std::vector<std::string> texts;
  for (const Arg& x : numbers)
    texts.push_back(x.kind == Arg::Kind::real ? fmt::format("{:.17e}", x.real)
                                              : std::to_string(x.integer));
  return texts;
}

Json step_for_input(const Program& program, size_t index) {
  const Input& input = program.inputs[index];
  Input drawn = input;
  drawn.dtype = drawn_as(input.dtype);
  const auto [low, high] = integer_range(drawn);
  Json bound;
  for (const Binding& binding : program.bindings) {
    if (input.number) {
      const int64_t number = evaluate(*input.number, binding);
      const Json quarter = static_cast<double>(number) / 4;
      bound.push_back({{"number", input.dtype == DType::int64 ? Json(number) : quarter}});
      continue;
    }
    const Geometry geometry = geometry_of(input.sizes, input.layout, binding);
    bound.push_back({{"geometry", Json::array({geometry.sizes, geometry.strides, geometry.offset})},
                     {"storage", storage_size(input, binding)},
                     {"low", low},
                     {"high", evaluate(high, binding)}});
  }
  Json step{{"input", input.name},
            {"dtype", name_of(input.dtype)},
            {"drawn_as", name_of(drawn.dtype)},
            {"seed", index + 1},
            {"shares", input.shares},
            {"among", spelled_exactly(input.among)},
            {"values", spelled_exactly(input.values)},
            {"bound", std::move(bound)}};
  for (const auto& [name, flag] : kInputFlags) step[std::string(name)] = input.*flag;
  return step;
}

std::string expression_for(const StandIn& stand_in) {
  std::string text = stand_in.value;
  if (stand_in.sliced_dim) text += fmt::format(".select({}, 0)", *stand_in.sliced_dim);
  if (stand_in.copies)
    text = fmt::format("{0}.expand({1}, *{0}.shape).contiguous()", text, to_text(*stand_in.copies));
  return text + (stand_in.is_negated ? ".neg()" : "") + (stand_in.is_cloned ? ".clone()" : "");
}

Geometry geometry_in(const Json& triple) { return {triple.at(0), triple.at(1), triple.at(2)}; }

// `rows` has a glimpse for each binding and result. Nothing if the tensor is unfit to build on.
std::optional<Value> value_from(const Json& rows, size_t result, const std::string& name,
                                const std::vector<std::string>& operands = {}) {
  Value value{name};
  size_t aliased = operands.size();
  for (size_t binding = 0; binding < rows.size(); ++binding) {
    const Json& seen = rows[binding][result];
    const auto dtype = seen.is_null() ? std::nullopt : dtype_named(seen[0].get<std::string>());
    if (!dtype) return std::nullopt;
    const Geometry base = geometry_in(seen[2]);
    const Glimpse glimpse{*dtype,
                          geometry_in(seen[1]),
                          base.numel() > 0 && may_overlap(base),
                          seen[3],
                          seen[4],
                          seen[5][0],
                          seen[5][1]};
    if (!learn(value, glimpse, binding)) return std::nullopt;
    aliased = std::min(aliased, seen[6].get<size_t>());
  }
  if (aliased < operands.size()) value.storage = operands[aliased];
  return value;
}

}  // namespace

WorkerEvaluator::WorkerEvaluator(Worker& worker, std::string_view device)
    : worker_(worker), device_(tensor_device(device)) {}

Json WorkerEvaluator::step_for_call(const Program& program, size_t index) const {
  if (is_delimiter(program.calls[index])) {
    std::vector<std::string> items;
    std::ranges::transform(stand_ins_at(program, index), std::back_inserter(items), expression_for);
    return {{"source", fmt::format("_ = [{}]", fmt::join(items, ", "))}};
  }
  Call call = with_autocast_of_block(program, index);
  call.results = {"_"};
  call.unpacks = call.marks.after_break = call.marks.seeded = false;
  const char* settled = gives_arbitrary_values(call.op) ? "_.detach().zero_()\n" : "";
  return {{"source", python_statement(call, device_) + settled}, {"op", call.op}, {"index", index}};
}

Json WorkerEvaluator::evaluate(const Program& program, Json step) {
  const bool restarts = repeated_.has_value();
  Json steps = std::exchange(repeated_, std::nullopt).value_or(Json::array());
  steps.push_back(std::move(step));
  auto answer = worker_.ask({{"ask", "evaluate"},
                             {"with",
                              {{"bindings", program.bindings.size()},
                               {"restarts", restarts},
                               {"steps", std::move(steps)},
                               {"device", device_}}}});
  if (auto* reply = std::get_if<Json>(&answer)) return std::move(*reply);
  const Death& death = std::get<Death>(answer);
  if (!program.calls.empty()) note_complaint(program.calls.back().op, death.detail);
  Program so_far = program;
  if (so_far.outputs.empty()) so_far.outputs = {{program.value_names().back()}};
  throw EagerDied{tidied(so_far), death};
}

void WorkerEvaluator::restart(const Program& program) {
  Json& steps = repeated_.emplace(Json::array());
  for (size_t i = 0; i < program.inputs.size(); ++i) steps.push_back(step_for_input(program, i));
  for (size_t i = 0; i < program.calls.size(); ++i) {
    steps.push_back(step_for_call(program, i));
    steps.back()["names"] = program.calls[i].results;
  }
}

Value WorkerEvaluator::define_last_input(const Program& program) {
  const std::string& name = program.inputs.back().name;
  const Json reply = evaluate(program, step_for_input(program, program.inputs.size() - 1));
  if (reply.contains("complaint")) throw std::domain_error(reply["complaint"].get<std::string>());
  return value_from(reply["rows"], 0, name).value();
}

std::optional<Evaluator::Results> WorkerEvaluator::run_last_call(const Program& program,
                                                                 int64_t max_elements) {
  const Call& call = program.calls.back();
  const std::string& name = call.results[0];
  const std::vector<std::string> operands = call.operands();
  Json step = step_for_call(program, program.calls.size() - 1);
  step.update({{"name", name}, {"operands", operands}, {"max_elements", max_elements}});
  const Json reply = evaluate(program, std::move(step));
  if (reply.contains("complaint")) {
    note_complaint(call.op, reply["complaint"]);
    return std::nullopt;
  }
  const Json& rows = reply.at("rows");
  const size_t count = rows[0].size();
  if (count == 0 || std::ranges::any_of(rows, [&](const Json& x) { return x.size() != count; }))
    return std::nullopt;
  Results results{.unpacks = reply.at("unpacks")};
  for (size_t result = 0; result < count; ++result) {
    results.names.push_back(results.unpacks ? fmt::format("{}_{}", name, result) : name);
    if (rows[0][result].is_null()) continue;
    std::optional<Value> value = value_from(rows, result, results.names.back(), operands);
    if (!value) return std::nullopt;
    value->usable = !reply.at("has_open_sizes") || !trusts_open_sizes_tag(call);
    results.tensors.push_back(*std::move(value));
  }
  return results;
}

bool WorkerEvaluator::backward_runs(const Program& program) {
  std::vector<std::string> roots;
  std::vector<std::string> tangents;
  for (const Output& output : program.outputs) {
    if (!output.tangent) continue;
    roots.push_back(output.name);
    tangents.push_back(tangent_expression(output.name, *output.tangent, device_));
  }
  std::vector<std::string> sources;
  for (const Input& input : program.inputs) {
    if (!input.number) sources.push_back(input.name);
  }
  const std::string source = fmt::format(
      "torch.autograd.grad([{}], [_ for _ in [{}] if _.requires_grad], [{}], allow_unused=True)",
      fmt::join(roots, ", "), fmt::join(sources, ", "), fmt::join(tangents, ", "));
  return !evaluate(program, {{"source", source}, {"names", Json::array()}}).contains("complaint");
}

std::vector<Generated> generate_in(Worker& worker, std::string_view device, const Order& order) {
  std::vector<Generated> all;
  while (all.size() < order.count) {
    WorkerEvaluator evaluator(worker, device);
    try {
      all.push_back(generate_one(order, all.size(), evaluator));
    } catch (const EagerDied& died) {
      all.push_back({validate(died.program) ? std::nullopt : std::optional(died.program)});
    } catch (const InternalError&) {
      throw;
    } catch (const std::logic_error&) {
      all.emplace_back();  // It is counted as lost, as it is where this ends the engine.
    }
  }
  return all;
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
