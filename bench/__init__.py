"""The harness. docs/architecture.md describes its stages."""
