//! Views and exports of an fntrace trace. Internal to fntrace.
