"""Reading, cleaning and splitting reviews."""
