//! Finds the binary under test.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The `fntrace` that `FNTRACE_BIN` names, or else the workspace's, brought up to date.
pub fn binary() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("FNTRACE_BIN") {
        Some(given) => path::absolute(given).expect("FNTRACE_BIN is a path"),
        None => build(),
    });
    &PATH
}

// Cargo builds a package's binaries only for that package's own tests.
fn build() -> PathBuf {
    let output = Command::new(env!("CARGO"))
        .args([
            "build",
            "--workspace",
            "--bin",
            "fntrace",
            "--bin",
            "cargo-fntrace",
            "--message-format=json-render-diagnostics",
        ])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .expect("cargo runs");
    assert!(
        output.status.success(),
        "cannot build fntrace:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .filter_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from))
        .find(|path| path.ends_with("fntrace"))
        .expect("cargo names the binary that it built")
}
