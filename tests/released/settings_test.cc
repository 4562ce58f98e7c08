#include <onnxvet/settings.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

#include <algorithm>

#include "tests/released/members.h"

namespace onnxvet::released {
namespace {

static_assert(count_from_zero(Command::Optimize, Command::Check, Command::Compare, Command::Reduce, Command::Bench,
                              Command::Info, Command::Passes, Command::Doctor));
static_assert(count_from_zero(Option::Kind::Switch, Option::Kind::Value, Option::Kind::List, Option::Kind::Set));

TEST(Released, MembersOfPresentation) {
  using S = Presentation;
  EXPECT_TRUE(come_first(member<std::vector<std::string>>(&S::reports), member<std::string>(&S::write_config),
                         member<bool>(&S::json), member<bool>(&S::quiet), member<bool>(&S::verbose)));
}

TEST(Released, MembersOfRequest) {
  using S = Request;
  EXPECT_TRUE(come_first(member<RunOptions>(&S::run), member<Deployment>(&S::deployment),
                         member<OptimizeOptions>(&S::optimize), member<CheckOptions>(&S::check),
                         member<BenchOptions>(&S::bench), member<Presentation>(&S::presentation)));
}

TEST(Released, MembersOfOption) {
  using S = Option;
  EXPECT_TRUE(come_first(member<const char*>(&S::name), member<Option::Kind>(&S::kind),
                         member<const char*>(&S::placeholder), member<const char*>(&S::group),
                         member<unsigned>(&S::commands), member<const char*>(&S::help),
                         member<void (*)(Request&, const std::string&)>(&S::apply)));
}

TEST(Released, TableOfOptions) {
  const std::span<const Option> table = options();
  const auto seed = std::ranges::find(table, std::string_view("seed"), &Option::name);
  ASSERT_NE(seed, table.end());
  EXPECT_TRUE(seed->serves(Command::Bench));
  EXPECT_FALSE(seed->repeats());
  Request request;
  seed->apply(request, "7");
  EXPECT_EQ(request.run.seed, 7);
}

TEST(Released, Settings) {
  Settings settings = Settings::from_config_text("seed = 1", "onnxvet.toml");
  Settings stronger;
  stronger.add("seed", "7");
  settings.override_with(stronger);
  const Request request = settings.request(Command::Optimize);
  const OptimizeOptions for_optimize = request.for_optimize();
  const CheckOptions for_check = request.for_check();
  const BenchOptions for_bench = request.for_bench();
  EXPECT_EQ(for_optimize.run.seed, 7);
  EXPECT_EQ(for_check.run.seed, 7);
  EXPECT_EQ(for_bench.run.seed, 7);
  EXPECT_THAT(settings.to_config_text(Report{}, "onnxvet.toml"), testing::HasSubstr("seed = 7"));
  EXPECT_NO_THROW(request.require_writable({"model.onnx"}));
  EXPECT_NO_THROW(request.presentation.write_files(Report{}, settings));
  EXPECT_ANY_THROW(Settings::from_config_file("missing.toml"));
}

}  // namespace
}  // namespace onnxvet::released
