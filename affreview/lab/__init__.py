"""The stress lab: four studies that test a bot or a judge before a release."""
