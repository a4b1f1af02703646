"""The parts of the MuJoCo model that every task shares: the arm and the room."""
