#include "generators/constructs/idioms.h"

#include "generators/constructs/constructs.h"

namespace stridefuzz {

void add_idiom(Draw& d) {
  static const Weighted<Idiom> kIdioms = [] {
    Weighted<Idiom> all;
    for (const Weighted<Idiom>& some : {layer_idioms(), write_idioms(), folded_idioms()})
      all.insert(all.end(), some.begin(), some.end());
    return all;
  }();
  d.weighted(kIdioms)(d);
}

void add_write_idiom(Draw& d) {
  static const Weighted<Idiom> kIdioms = write_idioms();
  d.weighted(kIdioms)(d);
}

}  // namespace stridefuzz
