"""Forecasts of one series or many, from SVRs that are tuned and checked on rolling origins."""
