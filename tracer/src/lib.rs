//! Launches a program and records its calls. Internal to fntrace.
