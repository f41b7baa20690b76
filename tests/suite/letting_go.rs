//! Programs that want ptrace, privileges, the GS segment or the trap flag.
