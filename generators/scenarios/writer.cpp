// Fills constructs in, and puts them together as a scenario.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <regex>

#include "generators/dice.h"
#include "generators/scenarios/construct.h"
#include "generators/scenarios/scenario.h"

namespace stridefuzz {
namespace {

using Lines = Construct::Lines;

constexpr std::string_view kIndentation = "    ";
constexpr int kCommonWeight = 5;
constexpr uint64_t kFormsInPython = 4;

// Building kernels takes most of a compile's time, and has no part in a cache's key.
constexpr const char* kWithoutKernels =
    R"(if hasattr(torch._inductor.config, "fallback_by_default"): torch._inductor.config.fallback_by_default = True)";

// A name in a list has a line of its own, so that it goes with its construct.
constexpr const char* kSkeleton = R"(def scenario(compile):
{globals}    class Box:
        pass
    def like(t, rows):
        return (torch.arange(rows * 3).view(rows, 3) % 5 - 2).to(t.dtype).requires_grad_(t.requires_grad)
    def linear(weight, bias):
        layer = torch.nn.Linear(3, 3)
        layer.weight, layer.bias = torch.nn.Parameter(weight), torch.nn.Parameter(bias)
        return layer
    x = {x}
    y = {y}
    n = 2
    ambient = contextlib.nullcontext
    last = None
{outside}    def f(
        x,
        y,
        n,
{parameters}    ):
        a = x + 1
        b = y * 2
        out = []
{inside}        return a, b, out
    compiled = compile(f)
    def backward(result, times=1):
        loss = (result[0] * 2).sum() + result[1].sum()
        if loss.requires_grad:
            for left in reversed(range(times)):
                loss.backward(retain_graph=left > 0)
    def call(trains=True):
        nonlocal last
{reset}        with ambient():
            last = compiled(
                x,
                y,
                n,
{arguments}            )
        if trains:
            backward(last)
        return (
            last,
            x,
            y,
{watched}        )
{calls})";

// A construct, and the option that it takes in its widest choice, unless that is left to chance.
struct ConstructForm {
  const Construct* construct = nullptr;
  std::optional<size_t> option;
};

// One use of a construct.
struct Use : ConstructForm {
  std::string names;                          // For the comments.
  std::map<std::string, std::string> filled;  // The holes that are the same throughout.
};

// A line, and the constructs that it is in.
struct Entry {
  std::string text;
  std::string names;
};

class ScenarioWriter {
 public:
  ScenarioWriter(Choices& choices, const ScenarioWish& wish) : d_(choices), wish_(wish) {}

  Scenario write() {
    const bool is_sequence = wish_.kind == ScenarioKind::sequences;
    const std::vector<ConstructForm> chosen = choose(is_sequence);
    const bool is_deployed = chosen[0].construct->is_deployed;
    if (wish_.resets && !is_deployed && d_.chance(85))
      outside_.push_back({kWithoutKernels, kFallbackConstruct});
    std::vector<Entry> inside;
    for (const int64_t index : d_.permutation(std::ssize(chosen)))
      std::ranges::copy(use(chosen[index], ""), std::back_inserter(inside));
    trains_ = trains_ || (!is_deployed && d_.chance(25));
    const std::vector<Entry> calls = calls_of(!is_sequence || is_deployed ? 2
                                              : wish_.resets              ? 6
                                                                          : 9);
    const std::string x = tensor(2) + (trains_ ? ".requires_grad_()" : "");
    const std::string y = tensor(2);
    return {fmt::format(
        kSkeleton, fmt::arg("x", x), fmt::arg("y", y), fmt::arg("globals", text_of(globals_, 1)),
        fmt::arg("outside", text_of(outside_, 1)), fmt::arg("parameters", text_of(arguments_, 2)),
        fmt::arg("inside", text_of(inside, 2)), fmt::arg("arguments", text_of(arguments_, 4)),
        fmt::arg("reset", wish_.resets ? "        torch._dynamo.reset()\n" : ""),
        fmt::arg("watched", text_of(watched_, 3)), fmt::arg("calls", text_of(calls, 1)))};
  }

 private:
  static std::string text_of(const std::vector<Entry>& entries, int depth) {
    std::string text;
    for (const Entry& entry : entries) {
      for (int i = 0; i < depth; ++i) text += kIndentation;
      text += with_constructs(entry.text, entry.names) + "\n";
    }
    return text;
  }

  std::vector<ConstructForm> choose(bool is_sequence) {
    if (wish_.runs_inductor && d_.chance(wish_.resets ? 5 : 30)) {
      Weighted<const Construct*> modes;
      for (const Construct& x : constructs()) {
        if (x.is_deployed) modes.emplace_back(&x, x.is_common ? kCommonWeight : 1);
      }
      return {{d_.weighted(modes)}};
    }
    std::vector<ConstructForm> chosen = in_turn(is_sequence, is_sequence ? 1 : kFormsInPython);
    // Guards on two like objects are where one may be taken for the other.
    if (is_sequence && d_.chance(20)) chosen.push_back(chosen[0]);
    // A sequence has few calls for each construct's changes.
    if (!is_sequence || d_.chance(wish_.resets ? 60 : 30)) chosen.push_back(drawn(is_sequence));
    if (d_.chance(wish_.runs_aot_autograd && !wish_.resets ? 60 : 15))
      chosen.push_back(drawn(false));
    if (!is_sequence && d_.chance(15)) chosen.push_back(drawn(true));
    return chosen;
  }

  std::vector<const Construct*> fitting(bool changes) const {
    std::vector<const Construct*> all;
    for (const Construct& x : constructs()) {
      if (!x.is_deployed && x.change.empty() != changes &&
          !(x.draws_eagers_numbers && wish_.runs_inductor) &&
          !(changes && wish_.resets && !x.is_in_cache_key))
        all.push_back(&x);
    }
    return all;
  }

  // Each round through all forms has another order, so that they meet other neighbours.
  std::vector<ConstructForm> in_turn(bool changes, uint64_t count) const {
    std::vector<ConstructForm> all;
    for (const Construct* x : fitting(changes)) {
      // For a cache it is the change that matters.
      if (wish_.resets) all.insert(all.end(), x->is_common ? 2 : 1, {x});
      for (size_t i = 0; i < x->forms && !wish_.resets; ++i) all.push_back({x, i});
    }
    const uint64_t first = wish_.turn * count;
    SeededChoices choices(wish_.seed, first / all.size());
    const Ints order = Dice(choices).permutation(std::ssize(all));
    std::vector<ConstructForm> taken;
    for (uint64_t i = first; i < first + count; ++i) taken.push_back(all[order[i % all.size()]]);
    return taken;
  }

  ConstructForm drawn(bool changes) {
    Weighted<const Construct*> options;
    for (const Construct* x : fitting(changes)) {
      const bool is_wanted = x->is_common || (x->is_about_tensors && wish_.runs_aot_autograd);
      const bool is_needed = x->is_for_inductor && wish_.runs_inductor;
      options.emplace_back(x, (is_wanted ? kCommonWeight : 1) * (is_needed ? kCommonWeight : 1));
    }
    return {d_.weighted(options)};
  }

  // Returns its lines in the function. A second use would register an operator again.
  std::vector<Entry> use(const ConstructForm& form, const std::string& outer) {
    const Construct& construct = *form.construct;
    if (!construct.is_common && construct.change.empty() && !used_.insert(&construct).second)
      return {};
    trains_ = trains_ || construct.needs_gradients;
    Use own{form, construct.name};
    const std::vector<Entry> outside = filled(construct.outside, own, own.names);
    outside_.insert(outside_.end(), outside.begin(), outside.end());
    std::vector<Entry> inside = filled(construct.inside, own, outer + own.names);
    own.option.reset();
    if (!construct.change.empty()) changing_.push_back(own);
    return inside;
  }

  // oracle/repro/scenario.py defines the two other ways for a cache's entry to come about. Autograd
  // refuses to run in a fork once it has had a thread for a GPU.
  Entry next_call() {
    if (!wish_.resets) return {"yield call()"};
    return {d_.weighted<const char*>({{"yield call()", 6},
                                      {"yield in_another_process(call)()", trains_ ? 0 : 2},
                                      {"yield from_artifacts(call)()", 2}})};
  }

  std::vector<Entry> calls_of(int count) {
    std::vector<Entry> calls{next_call()};
    for (int i = 0; i < count; ++i) {
      if (!changing_.empty()) {
        Use& own = changing_[d_.between(0, std::ssize(changing_) - 1)];
        std::ranges::copy(filled(own.construct->change, own, own.names), std::back_inserter(calls));
      } else if (i > 0 && d_.chance(25)) {
        calls.push_back({"n = 3"});
      }
      calls.push_back(next_call());
    }
    // With nothing changed, this one has to come from the cache.
    if (wish_.resets) calls.push_back({"yield call()"});
    return calls;
  }

  std::vector<Entry> filled(const Lines& lines, Use& own, const std::string& names) {
    std::vector<Entry> entries;
    for (const std::string& line : lines) {
      const std::string margin = line.substr(0, line.find_first_not_of(' '));
      if (line.ends_with("$BLOCK")) {
        const bool may_nest = std::ranges::count(names, ' ') < 2;
        for (Entry& x : may_nest ? use(drawn(false), names + " ") : std::vector<Entry>())
          entries.push_back({margin + x.text, x.names});
      } else if (!line.ends_with("$BREAK")) {
        entries.push_back({with_holes_filled(with_one_of_each(line, own), own), names});
      } else if (d_.chance(25)) {
        entries.push_back({margin + "torch._dynamo.graph_break()", names + " graph_break"});
      }
    }
    return entries;
  }

  std::string with_one_of_each(std::string line, ConstructForm& form) {
    for (Choice x = first_choice_in(line); !x.options.empty(); x = first_choice_in(line)) {
      const bool is_given = form.option && x.options.size() == form.construct->forms;
      line.replace(x.begin, x.length, is_given ? x.options[*form.option] : d_.one_of(x.options));
      if (is_given) form.option.reset();
    }
    return line;
  }

  std::string with_holes_filled(std::string rest, Use& own) {
    // A conversion in a format string has one letter.
    static const std::regex kHole(R"(\$[A-Za-z]1?|%(?![ds]\b)[A-Za-z]\w*)");
    std::string line;
    for (std::smatch found; std::regex_search(rest, found, kHole); rest = found.suffix().str()) {
      const std::string hole = found.str();
      const bool is_drawn_anew = hole == "$t" || (hole[0] == '$' && std::isupper(hole[1]) != 0);
      if (is_drawn_anew || !own.filled.contains(hole)) {
        const std::string text =
            hole[0] == '%' ? name_for(hole.substr(1), own) : drawn_for(hole[1]);
        own.filled[hole] = text;
      }
      line += found.prefix().str() + own.filled.at(hole);
    }
    return line + rest;
  }

  enum class Home : uint8_t { cell, argument, global };

  std::string named(const std::string& stem, Home home, bool is_watched, const std::string& names) {
    std::string name = stem + std::to_string(++names_given_);
    if (home == Home::argument) arguments_.push_back({name + ",", names});
    if (home == Home::global) globals_.push_back({"global " + name, names});
    if (is_watched) watched_.push_back({name + ",", names});
    return name;
  }

  Home any_home() { return d_.one_of({Home::cell, Home::argument, Home::global}); }

  std::string name_for(const std::string& hole, const Use& own) {
    const size_t end = hole.find('_');
    const std::string prefix = end == std::string::npos ? "" : hole.substr(0, end);
    if (!std::set<std::string>{"a", "g", "w", "any"}.contains(prefix))
      return named(hole, Home::cell, /*is_watched=*/false, "");
    const Home home = prefix == "a" ? Home::argument : prefix == "g" ? Home::global : any_home();
    return named(hole.substr(end + 1), home, /*is_watched=*/prefix != "a", own.names);
  }

  std::string tensor(int rows) {
    Lines texts;
    for (int i = 0; i < std::max(rows, 1); ++i)
      texts.push_back(fmt::format("[{}.0]", fmt::join(d_.several(3, -3, 3), ", ")));
    return rows == 0 ? fmt::format("torch.tensor({})", texts[0])
                     : fmt::format("torch.tensor([{}])", fmt::join(texts, ", "));
  }

  std::string container(char kind) {
    std::vector<std::string>& known = containers_[kind];
    if (!known.empty() && d_.chance(75)) return d_.one_of(known);
    static const std::map<char, std::string> kStems{
        {'l', "rows"}, {'i', "numbers"}, {'d', "table"}, {'s', "members"}, {'o', "box"}};
    const std::string name = named(kStems.at(kind), any_home(), /*is_watched=*/true, "");
    const std::string first = tensor(0);
    const std::string second = tensor(0);
    // A second name for the same one shows whether a write reaches the original.
    const bool is_alias = !known.empty() && d_.flag();
    const std::string value = is_alias      ? known[0]
                              : kind == 'l' ? fmt::format("[{}, {}]", first, second)
                              : kind == 'd' ? fmt::format(R"({{"a": {}, "b": {}}})", first, second)
                              : kind == 'i' ? "[3, 1, 2]"
                              : kind == 's' ? "{1, 2}"
                                            : "Box()";
    outside_.push_back({name + " = " + value});
    if (kind == 'o' && !is_alias)
      outside_.push_back({fmt::format("{0}.t, {0}.n = {1}, 1", name, first)});
    return known.emplace_back(name);
  }

  std::string drawn_for(char hole) {
    switch (hole) {
      case 't': return d_.one_of({"a", "b"});
      case 'T': return d_.one_of({"a", "b", "a", "b", "x", "(a - y)", "(b + x)"});
      case 'R': return d_.one_of({"y[0].mul(2)", "y.sum(0)", "b.detach().sum(0)", "y[-1].neg()"});
      case 'N':
        return d_.one_of({"n", "n", "(1)", "(2)", "(3)", "x.shape[0]", "(n + 1)", "len(out)"});
      case 'C':
        return d_.one_of({"n > 2", "n == 2", "x.shape[0] % 2 == 0", "len(out) > 0", "x.dim() < n",
                          "x.requires_grad"});
      case 'X': return tensor(2);
      case 'V': return tensor(0);
      case 'M': {
        const std::string weight = tensor(3);
        return fmt::format("linear({}, {})", weight, tensor(0));
      }
      default: return container(hole);
    }
  }

  Dice d_;
  const ScenarioWish wish_;
  bool trains_ = false;
  int names_given_ = 0;
  std::set<const Construct*> used_;
  std::vector<Use> changing_;
  std::map<char, std::vector<std::string>> containers_;
  std::vector<Entry> globals_;
  std::vector<Entry> outside_;
  std::vector<Entry> arguments_;
  std::vector<Entry> watched_;
};

}  // namespace

Scenario generate_scenario(Choices& choices, const ScenarioWish& wish) {
  return ScenarioWriter(choices, wish).write();
}

}  // namespace stridefuzz
