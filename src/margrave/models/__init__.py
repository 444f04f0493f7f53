"""What a fit returns: functions from rows to decision values, and votes among them."""
