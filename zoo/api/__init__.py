"""The functions that `import zoo` offers."""
