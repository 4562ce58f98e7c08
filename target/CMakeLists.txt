onnxvet_floor(target ON ir)
