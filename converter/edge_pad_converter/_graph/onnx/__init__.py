"""The ONNX format. Importing this folder needs the onnx extra, so only `formats` does."""
