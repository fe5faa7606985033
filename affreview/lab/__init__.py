"""The stress lab: four studies that provoke and measure faults before they show in logs."""
