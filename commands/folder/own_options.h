#pragma once

#include <set>

#include "ir/graph.h"
#include "onnxvet/options.h"

namespace onnxvet::commands {

// Gives each model of a folder the options that name its own inputs, axes and outputs.
class OptionSharer {
 public:
  OptimizeOptions share(OptimizeOptions options, const ir::Graph& graph);
  CheckOptions share(CheckOptions options, const ir::Graph& graph);
  // Throws Error for a name that none of the graphs had.
  void require_all_taken() const;

 private:
  void narrow(RunOptions& options, const ir::Graph& graph);
  template <class Named, class Has>
  void keep(Named& named, const char* kind, Has has);

  std::set<std::string> offered_;
  std::set<std::string> taken_;
};

}  // namespace onnxvet::commands
