"""The policy interface, observation and action spaces, bundles, ONNX providers and monitors."""
