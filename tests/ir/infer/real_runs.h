#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime/backend.h"

// Holds inferred facts to what a run really gives.
namespace onnxvet::testing {

// By the values' names.
using Observed = std::map<std::string, runtime::Datum>;

// Runs a model on ONNX Runtime and shows every value of its main graph. Throws BackendError.
class Observer {
 public:
  explicit Observer(const ir::Model& model);
  Observed run(const runtime::Feeds& feeds) const;

 private:
  std::vector<std::string> names_;
  std::unique_ptr<runtime::Session> session_;
};

// Fails the test for each fact of the main graph that the run refutes. Returns how many sizes and elements were
// checked that inference had worked out, not merely named.
size_t expect_facts_hold(const ir::Model& inferred, const Observed& observed);

}  // namespace onnxvet::testing
