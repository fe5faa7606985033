"""The stress lab: four studies that provoke, and measure, what logs only show afterwards."""
