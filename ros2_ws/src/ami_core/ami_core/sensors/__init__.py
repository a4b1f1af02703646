"""Camera intrinsics, images, camera sources, depth, and force and IMU readings."""
