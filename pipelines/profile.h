#pragma once

#include "pipelines/pipeline.h"

namespace stridefuzz {

// What a backend or an exporter supports and promises. docs/backends.md describes each field.
struct Profile {
  Support support;
  bool backward = true;
  bool dynamic = true;
  bool strides = true;
  double tolerance = 0;
  Refusals unsupported;
};

// What holds for the pipeline now, but for its refusals.
Profile profile_of(const Pipeline& pipeline);

// For the whole process, so before any job starts. The refusals are added to its own.
void apply_profile(const Pipeline& pipeline, const Profile& profile);

}  // namespace stridefuzz
