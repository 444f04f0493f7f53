"""Forecasts of one series: SVRs on its lags, seasons and drivers, tuned and checked on rolling origins."""
