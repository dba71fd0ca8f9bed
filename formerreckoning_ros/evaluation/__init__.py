"""Running the estimator over recordings, and judging the result and the sensor."""
