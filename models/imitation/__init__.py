"""The XGBoost models that find fishing vessels under a false type."""
