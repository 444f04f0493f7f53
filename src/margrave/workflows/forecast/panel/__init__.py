"""Forecasts of many series at once: exponential smoothing of each, corrected by an SVR that is pooled over all."""
