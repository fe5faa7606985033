"""Qt parts that the features share."""
