#include "tests/released/members.h"

#include <gtest/gtest.h>

#include <string>

namespace onnxvet::released {
namespace {

struct Three {
  std::string a;
  std::string b;
  std::string c;
};

TEST(Members, MayBeAddedOnlyAtTheEnd) {
  EXPECT_TRUE(come_first(&Three::a, &Three::b));
  EXPECT_FALSE(come_first(&Three::a, &Three::c));
  EXPECT_FALSE(come_first(&Three::b, &Three::c));
  EXPECT_FALSE(come_first(&Three::b, &Three::a));
}

enum class Letter : uint8_t { A, B, C };
static_assert(count_from_zero(Letter::A, Letter::B) && !count_from_zero(Letter::A, Letter::C));

}  // namespace
}  // namespace onnxvet::released
