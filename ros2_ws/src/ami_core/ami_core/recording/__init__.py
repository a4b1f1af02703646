"""Episodes on disk: rosbag2 MCAP, one episode a file."""
