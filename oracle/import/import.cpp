#include "oracle/import/import.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <sstream>

#include "oracle/blame/stand_in.h"
#include "program/text.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

using Tangents = std::vector<std::optional<Arrangement>>;

// The case's own. Or else contiguous, reversed and gapped, since autograd may be given any.
std::vector<Tangents> tangent_layouts(const Recording& recording) {
  const FactsByRole& facts = recording.facts;
  if (facts.contains(Role::gradient)) {
    Tangents own;
    for (const auto& tangent : facts.at(Role::gradient)) {
      own.push_back(tangent ? std::optional(approximate(tangent->geometry)) : std::nullopt);
    }
    return {own};
  }
  const bool has_source = recording.parameters > 0 ||
                          std::ranges::any_of(facts.at(Role::input),
                                              [](const auto& x) { return x && x->requires_grad; });
  std::vector<Tangents> ways(3);
  for (const auto& output : facts.at(Role::output)) {
    for (Tangents& way : ways) way.emplace_back();
    if (!output->requires_grad || !has_source) continue;
    const size_t rank = output->geometry.sizes.size();
    Arrangement reversed{.order = Ints(rank)};
    std::iota(reversed.order.rbegin(), reversed.order.rend(), 0);
    Arrangement gapped{.step = Ints(rank, 1)};
    if (rank > 0) gapped.step.back() = 2;
    ways[0].back() = Arrangement{};
    ways[1].back() = normalised(reversed);
    ways[2].back() = normalised(gapped);
  }
  // A model is expensive to run, and only its last calls would see the tangent's layout.
  if (recording.parameters > 0) ways.resize(1);
  ways.erase(std::unique(ways.begin(), ways.end()), ways.end());
  return ways;
}

Program with_tangents(Program program, const Tangents& tangents) {
  for (size_t i = 0; i < std::min(tangents.size(), program.outputs.size()); ++i) {
    program.outputs[i].tangent = tangents[i];
  }
  return program;
}

// The same for a program with the recording's statements.
Program with_tangents(const Program& program, const Tangents& tangents,
                      const Recording& recording) {
  if (!recording.outputs_recorded) return with_tangents(program, tangents);
  Tangents own;
  for (const size_t index : *recording.outputs_recorded) {
    if (index < tangents.size()) own.push_back(tangents[index]);
  }
  return with_tangents(program, own);
}

// An input's size, or the product of neighbouring ones, that has these values in turn.
std::optional<Arg> expression_for(const Ints& values, const Program& program) {
  for (const Input& input : program.inputs) {
    for (size_t first = 0; first < input.sizes.size(); ++first) {
      std::optional<Arg> product;
      Ints products(values.size(), 1);
      for (size_t dim = first; dim < input.sizes.size(); ++dim) {
        const Arg size = Arg::size(input.name, static_cast<int64_t>(dim));
        product = product ? Arg::arithmetic(*product, "*", size) : size;
        std::ranges::transform(products, values_of(input.sizes[dim], program.bindings),
                               products.begin(), std::multiplies());
        if (products == values) return product;
      }
    }
  }
  return std::nullopt;
}

// Makes `arg` stand for each of its versions, one for each binding. False if nothing can.
bool unify(Arg& arg, const Args& versions, const Program& program) {
  if (std::ranges::count(versions, arg) == std::ssize(versions)) return true;
  Ints values;
  for (const Arg& version : versions) {
    if (version.kind != arg.kind || version.text != arg.text ||
        version.items.size() != arg.items.size()) {
      return false;
    }
    values.push_back(version.integer);
  }
  if (arg.kind == Arg::Kind::integer) {
    const std::optional<Arg> expression = expression_for(values, program);
    if (expression) arg = *expression;
    return expression.has_value();
  }
  for (size_t i = 0; i < arg.items.size(); ++i) {
    Args items;
    for (const Arg& version : versions) items.push_back(version.items[i]);
    if (!unify(arg.items[i], items, program)) return false;
  }
  return !arg.items.empty();
}

// Nobody sees this text, so an error quotes the statement in place of its number.
Program parsed(const std::string& text) {
  try {
    return parse_program(text, "");
  } catch (const ParseError& error) {
    std::istringstream lines(text);
    std::string line;
    for (size_t i = 0; i < error.line; ++i) std::getline(lines, line);
    throw ParseError(line + ": " + error.cause);
  }
}

// One program for all the recordings, if there is one. Throws ParseError if one of them alone has
// none.
std::optional<Program> program_for(std::span<const Recording> recordings) {
  std::vector<FactsByRole> facts;
  for (const Recording& recording : recordings) facts.push_back(recording.facts);
  Program inputs{.bindings = std::vector<Binding>(recordings.size())};
  const bool keeps_storages = std::ranges::any_of(recordings[0].ops, observes_layout);
  const size_t count = facts[0].at(Role::value).size();
  const auto has_others = [&](const FactsByRole& x) { return x.at(Role::value).size() != count; };
  if (std::ranges::any_of(facts, has_others) ||
      !add_operand_stand_ins(inputs, facts, count, keeps_storages)) {
    return std::nullopt;
  }

  for (Input& input : inputs.inputs) {
    const TensorFacts& given = *facts[0].at(Role::value).at(std::stoul(input.name.substr(1)));
    input.subclass = given.is_subclass;
    if (given.among.empty() || !input.shares.empty()) continue;
    input.positive = false;
    const bool holds_fractions = is_differentiable(input.dtype) || is_float8(input.dtype);
    for (const std::string& number : given.among) {
      input.among.push_back(holds_fractions ? Arg(std::strtod(number.c_str(), nullptr))
                                            : Arg(int64_t{std::stoll(number)}));
    }
  }

  std::vector<Program> versions;
  for (const Recording& recording : recordings) {
    versions.push_back(parsed(to_text(inputs) + recording.statements));
    if (versions.back().calls.size() != versions[0].calls.size() ||
        versions.back().outputs != versions[0].outputs) {
      return std::nullopt;
    }
  }
  Program program = versions[0];
  for (size_t index = 0; index < program.calls.size(); ++index) {
    Call& call = program.calls[index];
    Args lists;
    for (const Program& version : versions) {
      Call other = version.calls[index];
      lists.push_back(Arg::list(std::exchange(other.args, call.args)));
      if (other != call) return std::nullopt;
    }
    Arg unified = lists[0];
    if (!unify(unified, lists, program)) return std::nullopt;
    call.args = unified.items;
    if (index < recordings[0].calls.size())
      call.provenance = provenance_of(recordings[0].calls[index]);
  }
  return program;
}

std::vector<Program> programs_for(const std::vector<Recording>& recordings) {
  if (std::ranges::count(recordings, "", &Recording::statements) > 0) {
    throw ParseError("its calls cannot be recorded");
  }
  if (recordings.size() <= kMaxBindings) {
    if (std::optional<Program> program = program_for(recordings)) return {*program};
  }
  std::vector<Program> programs;
  for (const Recording& recording : recordings) {
    const std::optional<Program> program = program_for({&recording, 1});
    if (!program) throw ParseError("programs cannot have one of its inputs");
    programs.push_back(*program);
  }
  return programs;
}

Program outline_of(const std::vector<Recording>& recordings, const std::vector<Program>& programs) {
  Program outline{.bindings = std::vector<Binding>(recordings.size())};
  for (const auto& x : recordings[0].facts.at(Role::input)) {
    const bool shares = x && x->alias != outline.inputs.size();
    outline.inputs.push_back({.requires_grad = x && x->requires_grad, .shares = shares ? "x" : ""});
  }
  if (!programs.empty()) outline.calls = programs[0].calls;
  outline.outputs.resize(recordings[0].facts.at(Role::output).size());
  return outline;
}

}  // namespace

Provenance provenance_of(const RecordedCall& call) {
  return {call.origin ? std::make_shared<const Origin>(*call.origin) : nullptr};
}

Imported import_recordings(const std::vector<Recording>& recordings) {
  Imported imported{.makes_own_tangents = recordings[0].facts.contains(Role::gradient)};
  std::vector<Program> programs;
  try {
    programs = programs_for(recordings);
  } catch (const ParseError& error) {
    imported.why_not = error.what();
  }
  for (const Tangents& tangents : tangent_layouts(recordings[0])) {
    imported.outlines.push_back(with_tangents(outline_of(recordings, programs), tangents));
    for (const Program& program : programs) {
      const Program variant = tidied(with_tangents(program, tangents, recordings[0]));
      if (!validate(variant)) imported.programs.push_back(variant);
    }
  }
  if (!imported.programs.empty()) {
    const Program usual =
        with_tangents(programs[0], tangent_layouts(recordings[0])[0], recordings[0]);
    imported.variations = variations_of(usual, recordings[0].facts.at(Role::input).size());
  }
  return imported;
}

std::vector<Program> import_constructs(const std::vector<Recording>& recordings) {
  if (recordings.empty()) return {};
  std::vector<Program> programs = import_recordings(recordings).programs;
  std::erase_if(programs, [](const Program& program) { return !has_later_constructs(program); });
  return programs;
}

std::optional<Program> with_inputs_in_order_of_use(Program program) {
  std::vector<std::string> uses;
  for (const Call& call : program.calls) {
    std::ranges::copy(call.operands(), std::back_inserter(uses));
  }
  const auto first_use = [&](const Input& input) { return std::ranges::find(uses, input.name); };
  if (std::ranges::is_sorted(program.inputs, {}, first_use)) return std::nullopt;
  std::ranges::stable_sort(program.inputs, {}, first_use);
  return validate(program) ? std::nullopt : std::optional(tidied(program));
}

}  // namespace stridefuzz
