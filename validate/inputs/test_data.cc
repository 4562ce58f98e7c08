#include "validate/inputs/test_data.h"

#include "ir/edit/input_names.h"
#include "ir/io/io.h"
#include "support/error.h"
#include "support/file.h"
#include "validate/inputs/numpy_files.h"

namespace onnxvet::validate {
namespace {

// NumPy makes float64 and int64 unless told otherwise, so numbers are converted within their kind.
ir::Tensor fitted(const ir::Value& input, const ir::Tensor& tensor) {
  require_fitting_shape(input, tensor.dims());
  const ir::DType wanted = input.declared ? input.declared->dtype : tensor.dtype();
  if (wanted == tensor.dtype()) return tensor;
  if (ir::is_float(wanted) && ir::is_float(tensor.dtype())) {
    return ir::Tensor::from_doubles(wanted, tensor.dims(), tensor.doubles());
  }
  if (ir::is_integer(wanted) && ir::is_integer(tensor.dtype())) {
    ir::Tensor converted = ir::Tensor::from_ints(wanted, tensor.dims(), tensor.ints());
    if (converted.ints() == tensor.ints()) return converted;
  }
  fail("the test data for '{}' is {}, but the input is {}", input.name, ir::name_of(tensor.dtype()),
       ir::name_of(wanted));
}

void add(runtime::Feeds& feeds, const ir::Value& input, const ir::Tensor& tensor) {
  feeds[input.name] = {input.declared ? input.declared->kind : ir::Kind::Tensor, {fitted(input, tensor)}};
}

// With several files, an error has to say which one.
template <class Work>
void blaming(const std::string& path, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    fail("cannot use the test data {}: {}", path, error.what());
  }
}

void add_encoded(runtime::Feeds& feeds, const ir::Graph& graph, size_t position, const Bytes& encoded) {
  const std::vector<ir::Value*> inputs = graph.required_inputs();
  const ir::Value* input = position < inputs.size() ? inputs[position] : nullptr;
  if (input && input->declared && input->declared->kind != ir::Kind::Tensor) fail("'{}' is not a tensor", input->name);
  const auto [name, tensor] = ir::decode_tensor(encoded);
  for (const ir::Value* named : graph.inputs()) {
    if (named->name == name) input = named;
  }
  if (!input) fail("the model has only {} inputs", inputs.size());
  add(feeds, *input, tensor);
}

// ONNX's own layout: input_0.pb, input_1.pb, ...
runtime::Feeds read_set(const ir::Graph& graph, const std::string& folder) {
  runtime::Feeds feeds;
  for (size_t i = 0;; ++i) {
    const std::string path = text("{}/input_{}.pb", folder, i);
    if (!file_exists(path)) break;
    const Bytes encoded = Bytes::map_file(path);
    blaming(path, [&] { add_encoded(feeds, graph, i, encoded); });
  }
  if (feeds.empty()) fail("{}: test data must be a .npz file, a .npy file or a folder with input_0.pb", folder);
  return feeds;
}

// The folder's test_data_set_N folders, or else itself.
std::vector<std::string> set_folders(const std::string& folder) {
  if (!file_exists(folder)) fail("cannot open {}: there is no such file or folder", folder);
  std::vector<std::string> folders;
  while (file_exists(text("{}/test_data_set_{}", folder, folders.size()))) {
    folders.push_back(text("{}/test_data_set_{}", folder, folders.size()));
  }
  return folders.empty() ? std::vector{folder} : folders;
}

}  // namespace

void require_fitting_shape(const ir::Value& input, const ir::Ints& shape) {
  if (!input.declared || !input.declared->shape) return;
  const std::vector<ir::DeclaredDim>& dims = *input.declared->shape;
  if (dims.size() != shape.size()) {
    fail("the test shape {} has rank {}, but '{}' has rank {}", list_text(shape), shape.size(), input.name,
         dims.size());
  }
  for (size_t i = 0; i < dims.size(); ++i) {
    if (shape[i] < 0 || !dims[i].is_fixed() || *dims[i].size == shape[i]) continue;
    fail("the test shape {} does not fit '{}', whose axis {} is {}", list_text(shape), input.name, i, *dims[i].size);
  }
}

std::vector<runtime::Feeds> read_test_data(const ir::Graph& graph, const RunOptions& options) {
  std::vector<runtime::Feeds> sets;
  std::vector<runtime::Feeds> loose;  // single arrays gather in one set, until an input is named again
  for (const std::string& path : options.test_data) {
    if (path.ends_with(".npz")) {
      runtime::Feeds& feeds = sets.emplace_back();
      const auto arrays = read_npz(path);
      blaming(path, [&] {
        for (const auto& [name, tensor] : arrays) {
          add(feeds, ir::find_input(graph, arrays.size() == 1 && name == "arr_0" ? "" : name), tensor);
        }
      });
    } else if (path.ends_with(".npy") || is_regular_file(path.substr(path.find('=') + 1))) {
      const size_t equals = file_exists(path) ? std::string::npos : path.find('=');
      const std::string name = equals == std::string::npos ? "" : path.substr(0, equals);
      const ir::Tensor tensor = read_npy(path.substr(equals + 1));
      blaming(path, [&] {
        const ir::Value& input = ir::find_input(graph, name);
        if (loose.empty() || loose.back().contains(input.name)) loose.emplace_back();
        add(loose.back(), input, tensor);
      });
    } else {
      for (const std::string& folder : set_folders(path)) sets.push_back(read_set(graph, folder));
    }
  }
  sets.insert(sets.end(), loose.begin(), loose.end());
  for (const auto& arrays : options.test_inputs) {
    runtime::Feeds& feeds = sets.emplace_back();
    for (const auto& [name, array] : arrays) {
      const auto dtype = static_cast<ir::DType>(array.element_type);
      add(feeds, ir::find_input(graph, name),
          dtype == ir::DType::String ? ir::Tensor(array.shape, array.strings)
                                     : ir::Tensor(dtype, array.shape, Bytes::from_string(array.bytes)));
    }
  }
  return sets;
}

}  // namespace onnxvet::validate
