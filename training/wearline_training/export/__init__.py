"""From fitted models to ONNX graphs and bundles."""
