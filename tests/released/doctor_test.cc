#include <onnxvet/doctor.h>
// That comes first, to show that it needs no other header.
#include <gmock/gmock.h>

#include "tests/released/members.h"

namespace onnxvet::released {
namespace {

TEST(Released, MembersOfLibraryFile) {
  EXPECT_TRUE(come_first(member<std::string>(&LibraryFile::path), member<std::string>(&LibraryFile::version)));
}

TEST(Released, MembersOfLibraryChoice) {
  using S = LibraryChoice;
  EXPECT_TRUE(come_first(member<std::string>(&S::name), member<std::string>(&S::user), member<LibraryFile>(&S::loaded),
                         member<std::string>(&S::built_against), member<std::vector<LibraryFile>>(&S::shadowed)));
}

TEST(Released, MembersOfTrial) {
  EXPECT_TRUE(come_first(member<std::string>(&Trial::backend), member<Verdict::Status>(&Trial::status),
                         member<std::string>(&Trial::detail)));
}

TEST(Released, MembersOfDiagnosis) {
  using S = Diagnosis;
  EXPECT_TRUE(come_first(member<std::vector<std::string>>(&S::gpus), member<std::vector<LibraryChoice>>(&S::libraries),
                         member<std::vector<Trial>>(&S::trials), member<std::vector<Finding>>(&S::findings)));
}

TEST(Released, Doctor) {
  const Diagnosis diagnosis = doctor();
  EXPECT_FALSE(diagnosis.trials.empty());
  EXPECT_FALSE(doctor(RunOptions{.ort_library = "nowhere.so"}).findings.empty());
}

}  // namespace
}  // namespace onnxvet::released
