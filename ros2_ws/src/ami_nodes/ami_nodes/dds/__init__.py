"""How DDS finds other nodes and carries messages to them. Nothing here imports ROS."""
