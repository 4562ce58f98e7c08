#include "ir/io/impostors.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace onnxvet::ir {
namespace {

using namespace std::string_view_literals;

struct Impostor {
  size_t offset;
  std::string_view magic;
  std::string_view what;
};

constexpr std::string_view kPickle =
    "a Python pickle, such as a PyTorch checkpoint, not an ONNX model: export it with torch.onnx.export";
constexpr std::string_view kWebPage = "a web page, not an ONNX model: the download may have failed";

constexpr std::array kImpostors = {
    Impostor{0, "version https://git-lfs", "a Git LFS pointer, not the model itself: run `git lfs pull`"},
    Impostor{0, "PK\x03\x04",
             "a zip archive, such as a PyTorch checkpoint, not an ONNX model: export it with torch.onnx.export"},
    Impostor{0, "\x80\x02", kPickle},
    Impostor{0, "\x80\x03", kPickle},
    Impostor{0, "\x80\x04", kPickle},
    Impostor{0, "\x80\x05", kPickle},
    Impostor{0, "\x1F\x8B", "a gzip archive: unpack it first"},
    Impostor{0,
             "\xFD"
             "7zXZ",
             "an xz archive: unpack it first"},
    Impostor{0, "\x89HDF", "an HDF5 file, such as a Keras model, not an ONNX model"},
    Impostor{0, "GGUF", "a GGUF file, not an ONNX model"},
    Impostor{4, "TFL3", "a TensorFlow Lite model, not an ONNX model"},
    Impostor{4, "ORTM", "in ONNX Runtime's .ort format: use the .onnx file that it was made from"},
    Impostor{5, "\0\0\0{\""sv, "a safetensors file, which holds weights but no graph"},
    Impostor{0, "\x93NUMPY", "a NumPy array, not an ONNX model: test inputs go after --test-data"},
    Impostor{0, "ir_version:", "in protobuf's text format: convert it with onnx.save(onnx.load(...), \"model.onnx\")"},
    Impostor{0, "\xFF\xFE", "UTF-16 text: save ONNX text as UTF-8, and copy a binary model without a text tool"},
    Impostor{0, "<!DOCTYPE", kWebPage},
    Impostor{0, "<!doctype", kWebPage},
    Impostor{0, "<html", kWebPage},
    Impostor{0, "{", "JSON, not an ONNX model"},
};

}  // namespace

void refuse_impostors(std::string_view content) {
  for (const Impostor& impostor : kImpostors) {
    if (content.substr(std::min(impostor.offset, content.size())).starts_with(impostor.magic))
      fail("it is {}", impostor.what);
  }
}

}  // namespace onnxvet::ir
