#pragma once

#include <span>

#include "runtime/gpu_driver.h"
#include "runtime/ort/library.h"

namespace onnxvet::runtime::ort {

// A run with this id neither captures nor replays a CUDA graph.
inline constexpr int kNoGraph = -1;
Owned<OrtRunOptions> run_options_for_graph(const Library& ort, int graph_id);

// A CUDA graph of a session, for one set of input shapes, with the buffers that it reads and writes.
//
// It is captured on stand-in values. So a value that the capture froze, such as one that the host reads, spoils the
// very first result. The buffers are not from the session's arena, where another graph's scratch space may lie.
class Replay {
 public:
  // `outputs` are those of a plain run on `feeds`. The session must outlive it. Throws BackendError.
  Replay(const Library& ort, OrtSession* session, int graph_id, const Feeds& feeds,
         std::span<const char* const> output_names, std::span<const Datum> outputs);

  bool fits(const Feeds& feeds) const;
  void write_inputs(const Feeds& feeds);
  // It returns when the GPU is done.
  void run() const;
  std::vector<Datum> read_outputs() const;

 private:
  struct Port {
    ir::DType dtype;
    ir::Ints dims;
    GpuBuffer buffer;
    Owned<OrtValue> value;
  };
  Port port_like(const Datum& datum) const;

  const Library& ort_;
  OrtSession* session_;
  Owned<OrtMemoryInfo> gpu_;
  Owned<OrtRunOptions> options_;
  std::map<std::string, Port> inputs_;
  std::vector<Port> outputs_;
  Owned<OrtIoBinding> binding_;
};

}  // namespace onnxvet::runtime::ort
