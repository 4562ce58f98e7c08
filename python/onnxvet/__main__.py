from onnxvet_command import main

main()
