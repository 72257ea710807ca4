#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

DrawArgs join(bool sizes_may_differ) {
  return [=](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .max_rank = sizes_may_differ ? 5 : 4});
    const int64_t dim = d.between(0, x.rank() - 1);
    Args tensors{x};
    for (int64_t more = d.one_of({1, 1, 2, 0}); more > 0; --more) {
      Shape shape = x.shape;
      if (sizes_may_differ && d.flag()) shape[dim] = d.extent();
      tensors.push_back(d.tensor(shape, x.dtype));
    }
    return {Arg::list(tensors), dim};
  };
}

const std::set<std::string> kCopiedViews{"as_strided.default", "diagonal.default", "expand.default",
                                         "permute.default",    "select.int",       "slice.Tensor",
                                         "t.default",          "transpose.int",    "unfold.default",
                                         "unsqueeze.default",  "view.default"};
const std::set<std::string> kScatteredViews{"as_strided", "diagonal", "select", "slice"};

// The view's own arguments, with a source of the view's sizes after the first.
DrawArgs scatter_into(const OpDef& view) {
  return [view](Draw& d) {
    Args args = view.draw(d);
    const Draft::Checkpoint before = d.draft().checkpoint();
    const Value part = d.call(view.name, args);
    d.draft().go_back_to(before);
    if (part.overlaps || d.draft().value_named(args[0].text)->overlaps) throw DeadEnd();
    args.insert(args.begin() + 1, d.tensor(part.shape, part.dtype));
    return args;
  };
}

}  // namespace

Family movement_ops() {
  Family ops{.name = "movement", .weight = 10, .kind = FamilyKind::moves};
  ops.add({"cat"}, join(true), kOut);
  ops.add({"stack"}, join(false));
  ops.add({"roll"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    if (d.chance(10)) return {x, d.several(1, 1, 3)};
    const Ints dims = d.axes(x);
    return {x, d.several(std::ssize(dims), -1, 3), dims};
  });
  ops.add({"flip"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return {x, d.axes(x)};
  });
  ops.add({"repeat"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return {x, d.several(x.rank(), 1, 2)};
  });
  ops.add(
      {"tril", "triu"},
      [](Draw& d) -> Args {
        return {d.tensor({.min_rank = 2}), d.one_of({0, 1, -1})};
      },
      kInPlace);
  ops.add({"rot90"}, unary({.min_rank = 2}));
  ops.add({"diag_embed"}, unary({.min_rank = 1, .max_rank = 3}));
  ops.add({"repeat_interleave.self_int"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return {x, d.between(1, 3), d.axis(x)};
  });
  // What functionalization turns views, and writes through views, into.
  for (const OpDef& view : views().ops) {
    const std::string name = short_name(view.name);
    std::string copy = view.name.substr(view.name.find('.') + 1);
    if (kCopiedViews.contains(copy)) {
      ops.add({copy.insert(name.size(), "_copy")}, view.draw, view.traits);
    }
    if (kScatteredViews.contains(name)) {
      ops.add({name + "_scatter"}, scatter_into(view), view.traits);
    }
  }
  return ops;
}

}  // namespace stridefuzz
