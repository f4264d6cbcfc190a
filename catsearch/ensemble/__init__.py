"""The calibrated average of members, on encoded points: its distribution and its draws."""
