//! Plans the patches that hook x86-64 functions. Internal to fntrace.
