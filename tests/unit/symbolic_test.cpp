#include "generators/dice.h"
#include "tests/unit/support.h"
#include "tracer/shapes/strides.h"
#include "tracer/shapes/sym_real.h"

namespace stridefuzz::tracer {
namespace {

struct TwoSymbols {
  ShapeEnv shapes;
  Sym a;
  Sym b;

  TwoSymbols(int64_t first, int64_t second)
      : a(shapes.new_symbol("a", first, Source{.dim = 0})),
        b(shapes.new_symbol("b", second, Source{.dim = 1})) {}

  std::optional<Bound> bind(int64_t first, int64_t second) const {
    return shapes.bind(std::vector<Geometry>{{{first, second}}});
  }
};

TEST(Sym, SimplifiesAsItComputes) {
  const TwoSymbols s(3, 4);
  EXPECT_EQ(((s.a + 1) * (s.a - 1)).text(), "a*a - 1");
  EXPECT_EQ((s.a * s.b * 6 / (s.b * 2)).text(), "3*a");
  EXPECT_EQ(((s.a + 1) / 2).text(), "((a + 1)//2)");
  EXPECT_TRUE((s.a * s.b - s.b * s.a).is(0));
}

TEST(Sym, GuardsOnlyWhatABindingCouldChange) {
  TwoSymbols s(3, 4);
  EXPECT_TRUE(s.a != 0 && s.a * s.b >= s.b && s.a * 4 >= 4);
  EXPECT_TRUE(s.shapes.guards().empty());
  EXPECT_TRUE(s.a < s.b);
  EXPECT_TRUE(s.bind(5, 9));
  EXPECT_FALSE(s.bind(5, 5));
  EXPECT_TRUE(s.bind(1, 4));
  EXPECT_FALSE(s.bind(0, 4));
}

TEST(Sym, GuardsAgainstAOneUnlessOblivious) {
  TwoSymbols s(3, 4);
  {
    const ShapeEnv::Oblivious oblivious(s.shapes);
    EXPECT_TRUE(s.a != 1 && s.a * s.b > s.b);
  }
  EXPECT_TRUE(s.bind(1, 4).value().has_ones());
  EXPECT_TRUE(s.a != 1);
  EXPECT_FALSE(s.bind(1, 4));
}

TEST(SymReal, FollowsTheSizesAndGuardsItsComparisons) {
  TwoSymbols s(4, 3);
  const SymReal scale = SymReal::of(s.a).with(SymReal::Op::pow, -0.5);
  const Sym grown = SymReal::of(s.b).with(SymReal::Op::mul, 1.5).truncated();
  EXPECT_TRUE(s.shapes.guards().empty());
  EXPECT_EQ(scale.under(s.bind(16, 7).value()), 0.25);
  EXPECT_EQ(s.bind(16, 7).value()(grown), 10);
  EXPECT_TRUE(SymReal(0.3) < scale);
  EXPECT_TRUE(s.bind(9, 7));
  EXPECT_FALSE(s.bind(16, 7));
}

int64_t smaller(int64_t left, int64_t right) { return std::min(left, right); }

// The same random formula, on Syms or on plain integers.
template <typename Number>
Number formula(Dice& dice, const Number& a, const Number& b, int depth) {
  if (depth == 0) return dice.one_of<Number>({a, b, a, dice.between(-2, 4)});
  const Number left = formula(dice, a, b, depth - 1);
  const Number right = formula(dice, a, b, static_cast<int>(dice.between(0, depth - 1)));
  switch (dice.between(0, 5)) {
    case 0: return left + right;
    case 1: return left - right;
    case 2: return left * right;
    case 3: return left * left / (right * right + 1);
    case 4: return smaller(left, right);
    default: return (dice.flag() ? left == right : left >= right) ? left + 1 : right;
  }
}

TEST(Sym, HoldsUnderEveryBindingThatMeetsItsGuards) {
  int reused = 0;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    const auto evaluate = [&](const auto& a, const auto& b) {
      SeededChoices choices(seed, 0);
      Dice dice(choices);
      return formula(dice, a, b, 3);
    };
    const TwoSymbols s(2 + static_cast<int64_t>(seed % 4), 2 + static_cast<int64_t>(seed % 5));
    const Sym result = evaluate(s.a, s.b);
    for (int64_t a = 1; a < 6; ++a) {
      for (int64_t b = 1; b < 6; ++b) {
        const std::optional<Bound> bound = s.bind(a, b);
        if (!bound) continue;
        ASSERT_EQ((*bound)(result), evaluate(a, b)) << result.text() << " with seed " << seed;
        ++reused;
      }
    }
  }
  EXPECT_GT(reused, 20000);
}

Ints addresses(const Ints& sizes, const Ints& strides) {
  Ints all{0};
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    Ints finer;
    for (const int64_t base : all) {
      for (int64_t i = 0; i < sizes[dim]; ++i) finer.push_back(base + i * strides[dim]);
    }
    all = finer;
  }
  return all;
}

TEST(Strides, AViewExistsExactlyWhereSomeStridesGiveTheSameAddresses) {
  SeededChoices choices(5, 0);
  Dice dice(choices);
  const std::vector<Ints> shapes{{24},      {2, 12},      {6, 4},    {2, 3, 4},
                                 {4, 1, 6}, {3, 2, 2, 2}, {1, 24, 1}};
  for (int round = 0; round < 2000; ++round) {
    const Ints& from = dice.one_of(shapes);
    const Ints& to = dice.one_of(shapes);
    const Geometry base =
        geometry_of(from, dice.arrangement(std::ssize(from), dice.weighted(Policy().layouts)));
    const Ints wanted = addresses(from, base.strides);
    // If any strides do, they are the distances to the first step along each dimension.
    Ints steps = geometry_of(to, Arrangement{}).strides;
    for (int64_t& step : steps) step = step < 24 ? wanted[step] : 0;
    const auto strides = view_strides({.sizes = {from.begin(), from.end()},
                                       .strides = {base.strides.begin(), base.strides.end()}},
                                      {to.begin(), to.end()});
    ASSERT_EQ(strides.has_value(), addresses(to, steps) == wanted);
    if (strides) {
      ASSERT_EQ(addresses(to, Bound()(*strides)), wanted);
    }
  }
}

}  // namespace
}  // namespace stridefuzz::tracer
