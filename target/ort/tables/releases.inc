// Written by scripts/releases/tables.py. Each row is a Release.
{{1, 20}, 10, 21, 5},  // onnxruntime-gpu 1.20.2
{{1, 21}, 10, 22, 5},  // onnxruntime-gpu 1.21.1
{{1, 22}, 10, 22, 5},  // onnxruntime-gpu 1.22.0
{{1, 23}, 11, 23, 5},  // onnxruntime-gpu 1.23.2
{{1, 24}, 13, 25, 5},  // onnxruntime-gpu 1.24.4
{{1, 25}, 13, 26, 5},  // onnxruntime-gpu 1.25.1
{{1, 26}, 13, 26, 5},  // onnxruntime-gpu 1.26.0
{{1, 27}, 13, 26, 5},  // onnxruntime-gpu 1.27.0
{{1, 28}, 13, 26, 5},  // onnxruntime-gpu 1.28.0
{{1, 29}, 13, 26, 5},  // onnxruntime-gpu 1.29.0
{{1, 30}, 13, 26, 5},  // onnxruntime-gpu 1.30.0
{{1, 31}, 13, 26, 5},  // onnxruntime-gpu 1.31.1
{{1, 32}, 14, 28, 5},  // onnxruntime-gpu 1.32.0
