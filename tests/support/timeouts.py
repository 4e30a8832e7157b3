# For operations that must complete. It ends a hung test, and is far above any delay due to load.
TIMEOUT_SECONDS = 120
