"""Graph-mode quantization: observe, calibrate, quantize and dequantize, prepack, fuse."""
