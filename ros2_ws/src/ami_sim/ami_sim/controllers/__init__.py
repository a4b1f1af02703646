"""Stand-ins for the ros2_control controllers of a real arm, and for the latency of its drivers."""
