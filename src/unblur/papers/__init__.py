"""The deblurring methods. Each turns a `Task` into an `Estimate`."""
