#pragma once

#include <string_view>
#include <vector>

#include "ir/io/io.h"
#include "ir/io/wire.h"

namespace onnxvet::ir {

struct ReadAttribute {
  Attribute attribute;                   // only its name and extra count if there are graphs
  std::vector<std::string_view> graphs;  // still encoded, since they need their scope
  bool is_graph_list = false;
};

ReadAttribute read_attribute(std::string_view message, const Bytes& file, const ExternalReader& read_external);
wire::Writer write_attribute(const Attribute& attribute, const ExternalPlacer& place);

// Checks a SparseTensorProto, and returns its name.
std::string_view read_sparse_name(std::string_view message, const Bytes& file);

}  // namespace onnxvet::ir
