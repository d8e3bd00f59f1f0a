"""The second step: blurs that might explain a picture. Estimators propose, and never judge."""
