// optimize_model IN OUT: fuses a model for ONNX Runtime's CUDA provider, and prints the report.
#include <onnxvet/onnxvet.h>
#include <onnxvet/render.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: optimize_model IN OUT\n", stderr);
    return 2;
  }
  onnxvet::OptimizeOptions options;
  options.target = onnxvet::Target::OrtCuda;
  options.fuse = onnxvet::Fuse::Always;
  try {
    const onnxvet::Report report = onnxvet::optimize({argv[1]}, argv[2], options);
    std::fputs(onnxvet::to_text(report).c_str(), stdout);
    return onnxvet::exit_status(report);
  } catch (const onnxvet::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
