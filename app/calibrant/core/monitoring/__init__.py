"""Change detection, drift and audit nonresponse."""
