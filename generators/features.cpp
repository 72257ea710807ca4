#include "generators/features.h"

#include <algorithm>

#include "generators/boundaries.h"
#include "generators/op_table.h"
#include "program/digest.h"
#include "program/regions.h"

namespace stridefuzz {
namespace {

Feature feature_of(Feature::Kind kind, const std::string& text, bool is_minor) {
  const uint64_t hash = digest_of(text) / 4 / Feature::kKinds;
  return {(2 * hash + (is_minor ? 1 : 0)) * Feature::kKinds + static_cast<uint64_t>(kind)};
}

class FeatureCollector {
 public:
  FeatureCollector(const Draft& draft, bool has_backward)
      : draft_(draft), has_backward_(has_backward) {
    for (const Input& input : draft.program().inputs) {
      origins_[input.name].link = input.shares.empty() ? "input" : "shared input";
    }
    for (const Call& call : draft.program().calls) collect(call);
  }

  Features features() const { return {features_.begin(), features_.end()}; }

  void collect_arguments(const Call& call) {
    is_minor_ = is_in(FamilyKind::minor, call.op);
    std::vector<std::string> kinds = kinds_of_arguments(call, draft_);
    if (has_backward_) kinds.emplace_back("backward");
    for (auto first = kinds.begin(); first != kinds.end(); ++first) {
      note(Feature::Kind::layout, call.op + " " + *first);
      for (auto second = first + 1; second != kinds.end(); ++second)
        note(Feature::Kind::chain, call.op + " " + *first + ", " + *second);
    }
  }

 private:
  struct Origin {
    std::string op;
    std::string link;   // How a chain names its call,
    std::string chain;  // and that call with the one before.
  };

  struct Memory {
    std::string reader;  // The last one.
    bool is_written = false;
  };

  void note(Feature::Kind kind, const std::string& text) {
    features_.insert(feature_of(kind, text, is_minor_ && kind != Feature::Kind::write));
  }

  void collect(const Call& call) {
    is_minor_ = is_in(FamilyKind::minor, call.op);
    const Value* result = draft_.value_named(call.results[0]);
    collect_phase(call, call.op + " forward");
    if (has_backward_ && result != nullptr && result->requires_grad) {
      collect_phase(call, call.op + " backward");
    }

    collect_constructs(call);

    Origin origin{call.op, is_in(FamilyKind::views, call.op) ? call.op : family_of(call.op).name};
    for (const std::string& operand : call.operands()) {
      const Origin& earlier = origins_[operand];
      if (!earlier.op.empty()) note(Feature::Kind::pair, earlier.op + call.op);
      note(Feature::Kind::chain, earlier.chain + earlier.link + origin.link);
      if (origin.chain.empty()) origin.chain = earlier.link;
    }
    collect_memory(call, origin.link);
    for (const std::string& name : call.results) origins_[name] = origin;
  }

  void collect_constructs(const Call& call) {
    const auto note_with = [&](const std::string& text) {
      note(Feature::Kind::layout, call.op + " " + text);
    };
    const std::optional<Delimiter> delimiter = delimiter_of(call.op);
    if (delimiter && delimiter->part == Delimiter::Part::end) open_regions_.pop_back();
    if (!open_regions_.empty()) note_with(open_regions_.back());
    if (delimiter && delimiter->part == Delimiter::Part::begin) open_regions_.push_back(call.op);
    for (const std::string& operand : call.operands()) {
      const auto& inputs = draft_.program().inputs;
      const auto input = std::ranges::find(inputs, operand, &Input::name);
      if (input != inputs.end() && !input->among.empty()) note_with(to_text(input->among));
    }
    for_each_arg(call.args, [&](const Arg& arg) {
      if (arg.kind == Arg::Kind::function) note_with(arg.text);
    });
  }

  // The kind of memory that a value lies in, and the view through which it is reached.
  std::string path_to(const Value& x) {
    const Origin& own = origins_[x.name];
    const std::string view = x.storage != x.name && is_in(FamilyKind::views, own.op) ? own.op : "";
    if (!origins_[x.storage].op.empty()) return view + " of an intermediate";
    const bool is_shared =
        std::ranges::count(draft_.program().inputs, x.storage, &Input::shares) > 0;
    return view + (is_shared ? " of a shared input " + own.link : " of an input");
  }

  void collect_memory(const Call& call, const std::string& link) {
    const std::vector<std::string> operands = call.operands();
    const Value* target = writes_in_place(call) ? draft_.value_named(call.results[0]) : nullptr;
    for (const std::string& operand : operands) {
      const Value* x = draft_.value_named(operand);
      if (x == nullptr) continue;
      Memory& memory = memories_[x->storage];
      if (target != nullptr && target->storage == x->storage) {
        const LayoutClass layout = draft_.value_named(x->storage)->layout;
        const bool has_gaps = layout == LayoutClass::sliced || layout == LayoutClass::expanded ||
                              layout == LayoutClass::mixed;
        note(Feature::Kind::write,
             path_to(*x) + (has_gaps ? " with gaps" : "") + (x->overlaps ? " twice" : ""));
        if (!memory.reader.empty()) note(Feature::Kind::write, "write after " + memory.reader);
        memory.is_written = true;
        continue;
      }
      const bool copies = is_in(FamilyKind::copies, call.op) || target != nullptr;
      memory.reader = (observes_layout(call.op) ? "layout" : copies ? link : "use") + path_to(*x);
      if (memory.is_written) note(Feature::Kind::write, memory.reader + " after write");
    }
  }

  void collect_phase(const Call& call, const std::string& op_and_phase) {
    note(Feature::Kind::op, op_and_phase);
    for (const std::string& operand : call.operands()) {
      const Value* x = draft_.value_named(operand);
      if (x == nullptr) continue;
      const std::string laid_out = op_and_phase + std::to_string(static_cast<int>(x->layout));
      note(Feature::Kind::layout, laid_out);
      note(Feature::Kind::cell, laid_out + std::string(name_of(x->dtype)));
    }
    for (size_t i = 0; i < call.args.size(); ++i) {
      const Arg& arg = call.args[i].without_keyword();
      if (arg == Arg(true)) note(Feature::Kind::layout, op_and_phase + " flag" + std::to_string(i));
    }
  }

  const Draft& draft_;
  const bool has_backward_;
  std::map<std::string, Origin> origins_;
  std::map<std::string, Memory> memories_;
  std::vector<std::string> open_regions_;
  std::set<Feature> features_;
  bool is_minor_ = false;  // The call at hand.
};

}  // namespace

Features features_from(const std::vector<uint64_t>& bits) {
  Features features(bits.size());
  std::ranges::transform(bits, features.begin(), [](uint64_t x) { return Feature{x}; });
  return features;
}

Features features_of(const Call& rejected) {
  return {feature_of(Feature::Kind::layout, rejected.op + " rejected", false)};
}

Features features_of(const Draft& draft, bool has_backward, const std::string& aim) {
  FeatureCollector collector(draft, has_backward);
  const auto call = std::ranges::find(draft.program().calls, aim, &Call::op);
  if (call != draft.program().calls.end()) collector.collect_arguments(*call);
  return collector.features();
}

}  // namespace stridefuzz
