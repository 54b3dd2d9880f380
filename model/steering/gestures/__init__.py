"""What one stroke points at. `reading.find_gestures` puts the other files together."""
