#include <atomic>

#include "fuzz/campaign/aims.h"
#include "fuzz/commands/commands.h"
#include "fuzz/schedule/schedule.h"
#include "generators/examples.h"
#include "generators/op_table.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// One call of the operator, after those that its operands need, on a first input of that layout.
Policy policy_for(const std::string& op, LayoutClass layout) {
  return {.ops = {op},
          .max_calls = 4,
          .long_program_percent = 0,
          .usual_max_calls = 1,
          .view_percent = 0,
          .backward_percent = 70,  // Some operators take another path without a gradient.
          .alias_percent = 0,
          .marks_percent = 0,
          .empty_percent = 0,
          .size_one_percent = 6,
          .wide_percent = 0,
          .ranks = {{2, 1}, {3, 2}, {4, 4}, {5, 1}},
          .dtypes = {{DType::float32, 1}},
          .first_layouts = {{layout, 1}}};
}

class Sweeper {
 public:
  explicit Sweeper(const SweepSettings& settings)
      : settings_(settings),
        ops_(settings.run.named_ops.empty() ? table_op_names() : settings.ops),
        campaign_(settings.run) {}

  int run() {
    return campaign_.run([this](Workers& workers) {
      std::call_once(has_custom_ops_, [&] { learn_custom_ops(workers); });
      for (size_t cell = next_cell_++; cell < ops_.size() * kLayouts; cell = next_cell_++) {
        const std::string& op = ops_[cell / kLayouts];
        if (!workers.lacks().ops.contains(op) && !custom_.uncalled.contains(op) &&
            settings_.run.policy.support.takes(op))
          sweep(workers, op, cell);
      }
    });
  }

 private:
  static constexpr size_t kLayouts = kLayoutClassNames.size();

  void learn_custom_ops(Workers& workers) {
    custom_ = meet_custom_operators(campaign_, workers, settings_.run);
    ops_.insert(ops_.end(), custom_.ops.begin(), custom_.ops.end());
  }

  // For an operator that is hard to call: each of its examples, with the first input so laid out.
  std::vector<Generated> from_examples(Workers& workers, Order order, const std::string& op) const {
    std::vector<Generated> all;
    for (CompilerPattern example : custom_.examples) {
      if (example.name != op || example.program.inputs.empty()) continue;
      SeededChoices choices(order.seed, order.first + all.size());
      Input& first = example.program.inputs[0];
      lay_out(first, Dice(choices).arrangement(std::ssize(first.sizes),
                                               order.policy.first_layouts[0].first));
      first.requires_grad = is_floating(first.dtype) && first.values.empty();
      order.pattern = example;
      order.count = 1;
      order.policy.max_elements = kMaxInputElements;
      all.push_back(workers.generate(order).at(0));
    }
    return all;
  }

  void sweep(Workers& workers, const std::string& op, size_t cell) {
    const size_t layout = cell % kLayouts;
    Order order{.policy = policy_for(op, static_cast<LayoutClass>(layout)),
                .seed = settings_.run.seed,
                .first = cell * settings_.samples,
                .count = settings_.samples};
    order.policy.missing_ops = workers.lacks().ops;
    order.policy.missing_ops.insert(custom_.undrawn.begin(), custom_.undrawn.end());
    order.policy.support = settings_.run.policy.support;
    std::vector<Generated> programs = from_examples(workers, order, op);
    if (programs.empty()) programs = workers.generate(order);
    for (Generated& generated : programs) {
      if (!generated.program || std::ranges::count(generated.program->calls, op, &Call::op) == 0) {
        continue;
      }
      generated.program->options = settings_.run.setup.options;
      Verdict all;
      bool valid = false;
      for (const Target& target : settings_.run.setup.targets) {
        const Program program = fitted_to(target, *generated.program);
        if (target.pipeline->role.checks != nullptr && !takes_constructs_of(program, target))
          continue;
        const Verdict verdict = campaign_.judge(workers, program, target);
        valid = valid || verdict.is_compared();
        if (verdict.is_compared() || verdict.status == Verdict::Status::refused)
          record(op, layout, target, program, verdict);
        all.add(verdict);
      }
      campaign_.counts().count(generated.program);
      if (valid) campaign_.counts().count_valid(*generated.program);
      campaign_.triage().settle(workers, all);
    }
  }

  void record(const std::string& op, size_t layout, const Target& target, const Program& program,
              const Verdict& verdict) {
    for (const Phase phase : {Phase::forward, Phase::backward}) {
      if (phase == Phase::backward && !program.has_backward()) continue;
      campaign_.counts().update([&](Summary& summary) {
        Cell& cell = summary.matrix[{op, target.label(), phase}].at(layout);
        (verdict.status == Verdict::Status::refused ? cell.refused : cell.compared) = true;
        for (const Hit& hit : verdict.hits) {
          const bool is_of_another_call = hit.call && program.calls.at(*hit.call).op != op;
          if (hit.phase == phase && !is_of_another_call) cell.kinds.insert(hit.cause.kind);
        }
      });
    }
  }

  const SweepSettings& settings_;
  std::vector<std::string> ops_;
  CustomOperators custom_;
  std::once_flag has_custom_ops_;
  Campaign campaign_;
  std::atomic<size_t> next_cell_ = 0;
};

}  // namespace

int sweep(const SweepSettings& settings) { return Sweeper(settings).run(); }

}  // namespace stridefuzz
