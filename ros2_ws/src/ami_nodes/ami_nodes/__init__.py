"""Thin rclpy nodes: parameters and messages in, ami_core, messages out."""
