#include "support/spawn.h"

#include <gmock/gmock.h>

#include <cstdlib>

namespace onnxvet {
namespace {

using testing::Contains;
using testing::StartsWith;

TEST(Spawn, AVariableReplacesOnlyTheOneOfItsName) {
  setenv("ONNXVET_SPAWN", "old", 1);
  setenv("ONNXVET_SPAWN_TOO", "kept", 1);
  EXPECT_THAT(environment_with({}), Contains("ONNXVET_SPAWN=old"));
  const std::vector<std::string> entries = environment_with({{"ONNXVET_SPAWN", "a=b"}});
  EXPECT_THAT(entries, Contains(StartsWith("ONNXVET_SPAWN=")).Times(1));
  EXPECT_THAT(entries, testing::IsSupersetOf({"ONNXVET_SPAWN=a=b", "ONNXVET_SPAWN_TOO=kept"}));
}

}  // namespace
}  // namespace onnxvet
