"""What makes ViFiT's results page. It is not installed."""
