"""What can be measured in a blurry picture before its kernel is known."""
