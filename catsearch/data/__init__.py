"""Read files, and turn tables into arrays under a frozen schema."""
