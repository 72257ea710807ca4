// How much of the native pipeline's work is its own, on generated programs.
//   bench-native [PROGRAMS [CALLS [SEED [cuda]]]]    CALLS of 0 means any number.
// It also fits laws to the operators that have none, as proposals for laws/table.cpp.

#include <algorithm>
#include <iomanip>
#include <iostream>

#include "eager/evaluator.h"
#include "eager/libtorch.h"
#include "engine/outcome.h"
#include "generators/generate.h"
#include "laws/fitting.h"
#include "tracer/aten.h"
#include "tracer/shapes/shape_rules.h"

namespace stridefuzz {
namespace {

class Share {
 public:
  // `why_not` is empty for one that counts towards the share.
  void add(const std::string& why_not) {
    ++total_;
    if (!why_not.empty()) ++misses_[why_not];
  }

  void print(const char* title) const {
    constexpr size_t kMostShown = 70;
    std::vector<std::pair<int64_t, std::string>> ranked;
    int64_t hits = total_;
    for (const auto& [why, count] : misses_) {
      ranked.emplace_back(count, why);
      hits -= count;
    }
    std::ranges::sort(ranked, std::greater());
    ranked.resize(std::min(ranked.size(), kMostShown));
    std::cout << title << ": " << hits << " of " << total_ << ", " << std::setprecision(3)
              << 100.0 * static_cast<double>(hits) / static_cast<double>(total_) << "%\n";
    for (const auto& [count, why] : ranked) std::cout << "  " << count << '\t' << why << '\n';
  }

 private:
  int64_t total_ = 0;
  std::map<std::string, int64_t> misses_;
};

template <typename Action>
void for_each_call(const tracer::Graph& graph, const Action& action) {
  for (const tracer::Nodes* nodes : {&graph.forward, &graph.backward}) {
    for (const tracer::Node& node : *nodes) {
      if (node.aten() != nullptr) action(node);
    }
  }
}

bool is_view(const tracer::Graph& graph, const tracer::Node& node) {
  return std::ranges::any_of(node.results, [&](tracer::ValueId id) {
    return id != tracer::kNoValue && graph.values[id].storage != id;
  });
}

class Census {
 public:
  void add(const Program& program, at::Device device) {
    tracer::Compiled compiled(program, {}, device, [&](std::string_view pass, const auto& graph) {
      if (pass == "functionalized") add(graph);
    });
    for (size_t binding = 0; binding < program.bindings.size(); ++binding) {
      const Outcome outcome = run_natively({program, binding, device}, compiled);
      if (outcome.error && outcome.error->type == kBeyondMock) return;
      sound_.add(outcome.error
                     ? outcome.error->message.substr(0, outcome.error->message.find(" gives"))
                     : "");
      if (outcome.error) return;
      const std::string& why = compiled.why_traced_anew();
      if (binding > 0) reused_.add(why.substr(0, why.find(':')));
    }
  }

  void print() const {
    by_law_.print("Nodes whose strides come from a law");
    reused_.print("Later bindings that reuse a graph");
    on_primitives_.print("Nodes other than views that run on our primitives");
    sound_.print("Runs without an error");
    std::cout << "Proposals: operator, result, calls that tell, and the laws that all follow\n";
    for (const auto& [subject, probes] : probes_) {
      std::cout << "  " << subject.first << '\t' << subject.second << '\t'
                << std::ranges::count_if(probes, laws::is_telling);
      for (const laws::Law& law : laws::of_a_call()) {
        if (laws::first_fitting({law}, probes)) std::cout << '\t' << law.name;
      }
      std::cout << '\n';
    }
  }

 private:
  // Nodes are counted before any is split into primitives, or dropped as unused.
  void add(const tracer::Graph& graph) {
    tracer::Graph decomposed = graph;
    tracer::decompose(decomposed);
    std::set<std::vector<tracer::ValueId>> left_to_aten;
    for_each_call(decomposed, [&](const tracer::Node& node) { left_to_aten.insert(node.results); });
    for_each_call(graph, [&](const tracer::Node& node) {
      bool has_empty = false;
      tracer::for_each_value(node.args, [&](auto id) { has_empty |= is_empty(graph.meta(id)); });
      const std::string name = has_empty ? "an empty operand" : node.aten()->name;
      if (node.numbers.empty() && !node.results.empty())
        by_law_.add(follows_laws(graph, node) ? "" : name);
      if (is_view(graph, node)) return;
      on_primitives_.add(left_to_aten.contains(node.results) ? name : "");
      if (!has_empty && !follows_laws(graph, node)) add_probes(graph, node);
    });
  }

  void add_probes(const tracer::Graph& graph, const tracer::Node& node) {
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (node.results[i] == tracer::kNoValue || tracer::asks_for_channels_last(node)) continue;
      const tracer::Meta& result = graph.meta(node.results[i]);
      laws::Probe probe{.result = result.hint()};
      for (const tracer::Meta& operand : tracer::operands_for_laws(graph, node, result.dtype))
        probe.operands.push_back(operand.hint());
      if (probe.result.numel() > 0) probes_[{node.aten()->name, i}].push_back(std::move(probe));
    }
  }

  Share by_law_;
  Share reused_;
  Share on_primitives_;
  Share sound_;
  std::map<std::pair<std::string, size_t>, std::vector<laws::Probe>> probes_;
};

void measure(const std::vector<std::string>& given) {
  const auto number = [&](size_t at, int otherwise) {
    return at < given.size() ? std::stoi(given[at]) : otherwise;
  };
  const std::unique_ptr<Evaluator> evaluator = make_libtorch_evaluator();
  const at::Device device(given.size() > 3 ? given[3] : "cpu");
  if (const std::string why = device.is_cuda() ? enable_cuda() : ""; !why.empty())
    throw std::runtime_error(why);
  Policy policy{.native_only = true};
  if (const int calls = number(1, 0); calls > 0)
    policy.min_calls = policy.max_calls = policy.usual_max_calls = calls;
  Census census;
  for (int index = 0; index < number(0, 10'000); ++index) {
    SeededChoices choices(number(2, 1), index);
    census.add(generate(choices, *evaluator, policy), device);
  }
  census.print();
}

}  // namespace
}  // namespace stridefuzz

int main(int argc, char** argv) try {
  stridefuzz::measure({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
