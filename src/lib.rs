//! Owns the workspace's examples and tests, and compiles the manual's snippets.
