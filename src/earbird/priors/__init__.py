"""What is known about a species before it is heard."""
