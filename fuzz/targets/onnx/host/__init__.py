"""The part of the ONNX target that runs beside anyorder: options, corpus files and reports."""
