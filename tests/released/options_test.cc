#include <onnxvet/options.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

#include "tests/released/members.h"

namespace onnxvet::released {
namespace {

static_assert(count_from_zero(Target::Onnx, Target::OrtCuda, Target::OrtCpu));
static_assert(count_from_zero(Fuse::Faster, Fuse::Measured, Fuse::Always));
static_assert(count_from_zero(Device::Auto, Device::Cuda, Device::Cpu));
static_assert(count_from_zero(Require::Nothing, Require::Cpu, Require::Gpu));
static_assert(count_from_zero(BackendChoice::Auto, BackendChoice::Cuda, BackendChoice::OrtCuda, BackendChoice::OrtCpu));

TEST(Released, MembersOfModelSource) {
  EXPECT_TRUE(
      come_first(member<std::string>(&ModelSource::path), member<std::optional<std::string>>(&ModelSource::bytes)));
}

TEST(Released, MembersOfArray) {
  EXPECT_TRUE(come_first(member<int32_t>(&Array::element_type), member<std::vector<int64_t>>(&Array::shape),
                         member<std::string>(&Array::bytes)));
}

TEST(Released, MembersOfRange) { EXPECT_TRUE(come_first(member<double>(&Range::low), member<double>(&Range::high))); }

TEST(Released, MembersOfRunOptions) {
  using S = RunOptions;
  EXPECT_TRUE(come_first(
      member<Device>(&S::device), member<BackendChoice>(&S::backend), member<Require>(&S::require),
      member<bool>(&S::cpu_reference), member<std::string>(&S::ort_library),
      member<std::vector<Shapes>>(&S::test_shapes), member<std::map<std::string, Range>>(&S::test_ranges),
      member<std::vector<std::string>>(&S::test_data),
      member<std::vector<std::map<std::string, Array>>>(&S::test_inputs), member<std::optional<double>>(&S::tolerance),
      member<std::map<std::string, double>>(&S::output_tolerances), member<uint64_t>(&S::seed),
      member<double>(&S::timeout_seconds), member<std::function<void(const std::string&)>>(&S::progress)));
}

TEST(Released, MembersOfDeployment) {
  EXPECT_TRUE(
      come_first(member<std::string>(&Deployment::ort_version), member<std::string>(&Deployment::cudnn_version)));
}

TEST(Released, MembersOfOptimizeOptions) {
  using S = OptimizeOptions;
  EXPECT_TRUE(come_first(member<Target>(&S::target), member<Deployment>(&S::deployment), member<Fuse>(&S::fuse),
                         member<std::vector<std::string>>(&S::only), member<std::vector<std::string>>(&S::enable),
                         member<std::vector<std::string>>(&S::disable),
                         member<std::vector<std::string>>(&S::keep_nodes), member<std::vector<std::string>>(&S::reject),
                         member<std::vector<std::string>>(&S::explain), member<std::optional<uint64_t>>(&S::stop_after),
                         member<std::optional<int64_t>>(&S::opset), member<std::optional<uint64_t>>(&S::fold_limit),
                         member<Shapes>(&S::input_shapes), member<std::vector<std::string>>(&S::inputs),
                         member<std::vector<std::string>>(&S::outputs), member<bool>(&S::fp16),
                         member<bool>(&S::freeze_initializers), member<bool>(&S::trust_dim_names),
                         member<bool>(&S::external_data), member<bool>(&S::validate), member<bool>(&S::constraints),
                         member<bool>(&S::sketches), member<RunOptions>(&S::run)));
}

TEST(Released, MembersOfCheckOptions) {
  using S = CheckOptions;
  EXPECT_TRUE(come_first(member<Target>(&S::target), member<Deployment>(&S::deployment),
                         member<std::string>(&S::repair_path), member<bool>(&S::sketches),
                         member<RunOptions>(&S::run)));
}

static_assert(std::same_as<Shapes, std::map<std::string, std::vector<int64_t>>>);

}  // namespace
}  // namespace onnxvet::released
