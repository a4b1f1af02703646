"""`ami calibrate`: the fits behind each measured value of a robot file."""
